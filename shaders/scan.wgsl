// Tests candidates on a stretch of instants.
//
// An *entry* is a tuple of columns with a mask of the kernel's templates that are live on it. A
// *bundle* is a run of entries that share at most SLOTS columns. A workgroup takes one bundle over
// one stretch: each thread loads a quad of every column once, and tests every entry on it.

// The bundles that have live candidates.
@group(0) @binding(4) var<storage, read> worklist: array<u32>;
// For each bundle: its first entry, its number of entries, and the column in each slot.
@group(0) @binding(5) var<storage, read> bundles: array<u32>;
// The live templates in the low half, and the slot of each input, in four bits, in the high half.
@group(0) @binding(6) var<storage, read_write> entries: array<atomic<u32>>;
// For each entry and template, the block and the offset in it of a counterexample.
@group(0) @binding(7) var<storage, read_write> failures: array<vec2u>;
// For each entry, PARAMETER_WORDS words.
@group(0) @binding(8) var<storage, read> parameters: array<u32>;

const LIVE = 0xffffu;
const MOST_ENTRIES = 64u;
const QUAD_LENGTH = select(4u, 128u, PACKED);

// The workgroup's copy of the entries that were live when it started, and where each came from.
var<workgroup> copies: array<atomic<u32>, MOST_ENTRIES>;
var<workgroup> origins: array<u32, MOST_ENTRIES>;
var<workgroup> copied: atomic<u32>;
// A bit for each slot that they read.
var<workgroup> slots_read: atomic<u32>;
// Their live candidates. The thread that takes the last one raises the flag.
var<workgroup> alive: atomic<u32>;
var<workgroup> all_failed: u32;
var<workgroup> threads_finished: atomic<u32>;

// A quad of one column. A kernel keeps only the parts that its templates need.
struct Operand {
    low: vec4u,
    // The high words of numbers, or which packed booleans are known.
    high: vec4u,
    // Which numbers are known, in the low four bits, and IS_SIGNED.
    flags: u32,
}

// A live template of an entry, and the lanes or bits at which it is false.
struct Miss {
    number: u32,
    at: vec4u,
}

fn load(place: Place, quad: u32) -> Operand {
    var operand = Operand(NONE, NONE, place.format & IS_SIGNED);
    if PACKED {
        operand.low = page[place.low + quad];
        if MASKED {
            operand.high = load_known_bits(place, quad);
        }
    } else {
        operand.low = load_low(place, quad);
        if WIDE {
            operand.high = load_high(place, quad, operand.low);
        }
        if MASKED {
            operand.flags |= load_known_nibble(place, quad);
        }
    }
    return operand;
}

fn known(operand: Operand) -> vec4u {
    if !MASKED {
        return ALL;
    } else if PACKED {
        return operand.high;
    }
    return spread(operand.flags);
}

fn either(first: Operand, second: Operand, take_second: bool) -> Operand {
    return Operand(
        select(first.low, second.low, take_second),
        select(first.high, second.high, take_second),
        select(first.flags, second.flags, take_second),
    );
}

fn slot_of(entry: u32, input: u32) -> u32 {
    return (entry >> (16u + 4u * input)) & 15u;
}

fn any_set(words: vec4u) -> bool {
    return (words.x | words.y | words.z | words.w) != 0u;
}

fn note(miss: Miss, number: u32, at: vec4u) -> Miss {
    let found = any_set(at);
    return Miss(select(miss.number, number, found), select(miss.at, at, found));
}

fn copy_live_entries(bundle: u32, thread: u32) {
    let first = bundles[bundle * (SLOTS + 2u)];
    let end = first + bundles[bundle * (SLOTS + 2u) + 1u];
    for (var origin = first + thread; origin < end; origin += THREADS) {
        let entry = atomicLoad(&entries[origin]);
        if (entry & LIVE) != 0u {
            let index = atomicAdd(&copied, 1u);
            atomicStore(&copies[index], entry);
            origins[index] = origin;
            atomicAdd(&alive, countOneBits(entry & LIVE));
            atomicOr(&slots_read, slots_of(entry));
        }
    }
}

// Whoever clears a candidate's bit in storage writes its counterexample, so there is one writer.
fn report(bundle: u32, index: u32, miss: Miss, span: vec4u, quad: u32) {
    let bit = 1u << miss.number;
    if (atomicAnd(&copies[index], ~bit) & bit) == 0u {
        return;
    }
    if atomicSub(&alive, 1u) == 1u {
        all_failed = 1u;
    }
    let origin = origins[index];
    if (atomicAnd(&entries[origin], ~bit) & bit) != 0u {
        let offsets = (LANES * (QUAD_LENGTH / 4u) + firstTrailingBit(miss.at)) | mask(miss.at == NONE);
        let offset = min(min(offsets.x, offsets.y), min(offsets.z, offsets.w));
        failures[origin * TEMPLATES + miss.number] = vec2u(span.y, span.z + quad * QUAD_LENGTH + offset);
        atomicSub(&tallies[bundle].alive, 1u);
    }
}

// The inner loop only computes. A miss leaves it, is reported, and the same entry is tried again.
fn test_entries(bundle: u32, count: u32, span: vec4u, quad: u32, inside: vec4u, thread: u32) {
    var index = 0u;
    loop {
        var miss: Miss;
        loop {
            miss = test(atomicLoad(&copies[index]), index, inside, thread);
            let missed = vote(any_set(miss.at));
            index += u32(!missed);
            continuing {
                break if missed || index == count;
            }
        }
        if elect(any_set(miss.at), thread) {
            report(bundle, index, miss, span, quad);
        }
        continuing {
            break if index == count;
        }
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let bundle = worklist[group.x];
    let row = (this_round.first_span + group.y / this_round.stretches_per_span) * this_round.row_length;
    let span = places[row];
    let start = this_round.start + group.y % this_round.stretches_per_span * this_round.stretch_length;
    let end = min(start + this_round.stretch_length, min(this_round.end, span.x));
    if start >= end {
        return;
    }

    if thread == 0u {
        atomicStore(&copied, 0u);
        atomicStore(&slots_read, 0u);
        atomicStore(&alive, 0u);
        atomicStore(&threads_finished, 0u);
    }
    workgroupBarrier();
    copy_live_entries(bundle, thread);
    workgroupBarrier();
    let count = atomicLoad(&copied);
    let wanted = atomicLoad(&slots_read);
    if thread == 0u {
        all_failed = u32(count == 0u);
    }
    find_columns(row + 1u, bundle * (SLOTS + 2u) + 2u);

    let end_quad = (end + QUAD_LENGTH - 1u) / QUAD_LENGTH;
    var tile = start / QUAD_LENGTH;
    while tile < end_quad {
        if workgroupUniformLoad(&all_failed) != 0u {
            return;
        }
        let pause = min(end_quad, tile + THREADS * LOADS);
        for (; tile < pause; tile += THREADS) {
            let quad = tile + thread;
            if quad < end_quad {
                load_columns(wanted, quad, thread);
                let inside = select(lanes_before(quad, end - OVERLOOKED), bits_before(quad, end - OVERLOOKED), PACKED);
                test_entries(bundle, count, span, quad, inside, thread);
            }
        }
    }

    // The stretch counts as passed only if every thread got through it.
    if tile >= end_quad && loops_still_run(this_round.two) {
        if atomicAdd(&threads_finished, 1u) == THREADS - 1u {
            atomicAdd(&tallies[bundle].passed, end - start);
        }
    }
}

// The generator replaces all that follows.

const THREADS = 64u;
// Quads that a thread loads from each column between two looks at the workgroup's flag.
const LOADS = 4u;
const SLOTS = 1u;
const TEMPLATES = 1u;
const PARAMETER_WORDS = 0u;
const PACKED = true;
const WIDE = false;
const MASKED = false;
// Not 0 only in the kernel that is wrong on purpose.
const OVERLOOKED = 0u;

var<private> place_0: Place;
var<private> slot_0: Operand;

fn vote(missed: bool) -> bool {
    return missed;
}

fn elect(missed: bool, thread: u32) -> bool {
    return missed;
}

fn slots_of(entry: u32) -> u32 {
    return 1u;
}

fn find_columns(row: u32, columns: u32) {
    place_0 = place_at(row + bundles[columns]);
}

fn load_columns(wanted: u32, quad: u32, thread: u32) {
    slot_0 = load(place_0, quad);
}

fn test(entry: u32, index: u32, inside: vec4u, thread: u32) -> Miss {
    return Miss(0u, inside & ~slot_0.low & vec4u(0u - (entry & 1u)));
}
