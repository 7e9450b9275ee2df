// On a software adapter, each thread keeps its own live entries. A barrier there moves every
// variable from a register to memory, and any load from workgroup memory goes lane by lane.

// The entries that were live when the thread started, and where each came from.
var<private> copies: array<u32, MOST_ENTRIES>;
var<private> origins: array<u32, MOST_ENTRIES>;

fn copy_live_entries(first: u32, end: u32, thread: u32) -> Live {
    var live = Live(0u, 0u);
    for (var origin = first; origin < end; origin++) {
        let entry = atomicLoad(&entries[origin]);
        if (entry & LIVE) != 0u {
            copies[live.count] = entry;
            origins[live.count] = origin;
            live = Live(live.count + 1u, live.slots | slots_of(entry));
        }
    }
    return live;
}

// A thread's own copies are never out of date.
fn refresh_copies(live: Live, thread: u32) {}

fn live_templates(index: u32) -> u32 {
    return copies[index] & LIVE;
}

fn strike(index: u32, bit: u32) -> bool {
    copies[index] &= ~bit;
    return true;
}

fn all_failed(bundle: u32, live: Live) -> bool {
    return live.count == 0u || atomicLoad(&tallies[bundle].alive) == 0u;
}
