// On a GPU, a workgroup shares its live entries, and a flag that ends it once all have failed.

// The entries that were live when the workgroup started, and where each came from.
var<workgroup> current: array<atomic<u32>, MOST_ENTRIES>;
var<workgroup> origins: array<u32, MOST_ENTRIES>;
// What the inner loop reads. On Direct3D an `atomicLoad` becomes an `InterlockedOr`, which the threads
// would do in turn. A candidate that has failed stays live here until the next look at the flag.
var<workgroup> copies: array<u32, MOST_ENTRIES>;
var<workgroup> copied: atomic<u32>;
var<workgroup> slots_read: atomic<u32>;
// Their live candidates. The thread that takes the last one raises the flag.
var<workgroup> alive: atomic<u32>;
var<workgroup> flag: u32;

fn copy_live_entries(first: u32, end: u32, thread: u32) -> Live {
    if thread == 0u {
        atomicStore(&copied, 0u);
        atomicStore(&slots_read, 0u);
        atomicStore(&alive, 0u);
    }
    workgroupBarrier();
    for (var origin = first + thread; origin < end; origin += THREADS) {
        let entry = atomicLoad(&entries[origin]);
        if (entry & LIVE) != 0u {
            let index = atomicAdd(&copied, 1u);
            atomicStore(&current[index], entry);
            origins[index] = origin;
            atomicAdd(&alive, countOneBits(entry & LIVE));
            atomicOr(&slots_read, slots_of(entry));
        }
    }
    workgroupBarrier();
    let live = Live(atomicLoad(&copied), atomicLoad(&slots_read));
    if thread == 0u {
        flag = u32(live.count == 0u);
    }
    return live;
}

// It follows `all_failed`, whose barrier shows that no thread still reads the old copies.
fn refresh_copies(live: Live, thread: u32) {
    for (var index = thread; index < live.count; index += THREADS) {
        copies[index] = atomicLoad(&current[index]);
    }
    workgroupBarrier();
}

fn live_templates(index: u32) -> u32 {
    return atomicLoad(&current[index]) & LIVE;
}

// Whether this thread is the first of its workgroup to see the candidate fail.
fn strike(index: u32, bit: u32) -> bool {
    if (atomicAnd(&current[index], ~bit) & bit) == 0u {
        return false;
    }
    if atomicSub(&alive, 1u) == 1u {
        flag = 1u;
    }
    return true;
}

fn all_failed(bundle: u32, live: Live) -> bool {
    return workgroupUniformLoad(&flag) != 0u;
}
