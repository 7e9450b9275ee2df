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
// The workgroup counts that compaction chose, and last the length of a stretch.
@group(0) @binding(9) var<uniform> grid: vec4u;

const LIVE = 0xffffu;
const MOST_ENTRIES = 128u;
const QUAD_LENGTH = select(4u, 128u, PACKED);

// The live entries of a bundle, as `together.wgsl` or `alone.wgsl` has copied them.
struct Live {
    count: u32,
    // A bit for each slot that they read.
    slots: u32,
}

// A quad of one column. A kernel keeps only the parts that its templates need.
struct Operand {
    low: vec4u,
    // The high words of numbers, or which packed booleans are known.
    high: vec4u,
    // Which numbers are known, in the low four bits, and IS_SIGNED.
    flags: u32,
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

fn is_live(entry: u32, number: u32) -> vec4u {
    return mask(vec4u(entry & (1u << number)) != NONE);
}

// Whoever clears a candidate's bit in storage writes its counterexample, so there is one writer.
fn report(bundle: u32, index: u32, bit: u32, misses: vec4u, span: vec4u, quad: u32) {
    if strike(index, bit) {
        let origin = origins[index];
        if (atomicAnd(&entries[origin], ~bit) & bit) != 0u {
            let offsets = select(LANES, LANES * 32u + firstTrailingBit(misses), PACKED) | mask(misses == NONE);
            let offset = quad * QUAD_LENGTH + min(min(offsets.x, offsets.y), min(offsets.z, offsets.w));
            failures[origin * TEMPLATES + firstTrailingBit(bit)] = vec2u(span.y, span.z + offset);
            atomicSub(&tallies[bundle].alive, 1u);
        }
    }
}

// Entries tested between two votes. It drops to 1 at a miss, and doubles while there is none.
var<private> run: u32 = 1u;

// The inner loop only finds out whether anything in a run of entries is false. If so, the same
// loop then takes the entries singly, and the templates of a guilty one singly.
fn test_entries(bundle: u32, count: u32, span: vec4u, quad: u32, inside: vec4u, thread: u32) {
    var first = 0u;
    // The templates of entry `first` that are yet to be taken singly.
    var suspects = 0u;
    loop {
        let single = suspects & (0u - suspects);
        let chosen = select(single, LIVE, suspects == 0u) | ~LIVE;
        let end = min(count, first + run);
        var misses = NONE;
        var index = first;
        loop {
            misses |= test(copies[index] & chosen, index, thread);
            continuing {
                index++;
                break if index >= end;
            }
        }
        misses &= inside;
        let missed = (misses.x | misses.y | misses.z | misses.w) != 0u;
        let any_missed = vote(missed);

        if suspects != 0u {
            // One thread reports for all that are on the same candidate. Any other tries again.
            let ticket = (first << 24u) | (single << 8u) | thread;
            let winner = elect(select(0xffffffffu, ticket, missed));
            if winner == ticket {
                report(bundle, first, single, misses, span, quad);
            }
            if !missed || winner >> 8u == ticket >> 8u {
                suspects ^= single;
                first += u32(suspects == 0u);
            }
        } else if !any_missed {
            first = end;
            run = min(2u * run, MOST_ENTRIES);
        } else if run == 1u {
            suspects = live_templates(first);
            first += u32(suspects == 0u);
        } else {
            run = 1u;
        }
        continuing {
            break if first >= count;
        }
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let bundle = worklist[group.x];
    let stretch_length = grid.w;
    let per_span = stretches_per_span(stretch_length);
    let row = (this_round.first_span + group.y / per_span) * this_round.row_length;
    let span = places[row];
    let start = this_round.start + group.y % per_span * stretch_length;
    let end = min(start + stretch_length, min(this_round.end, span.x));
    if start >= end {
        return;
    }
    let header = bundle * (SLOTS + 2u);
    let live = copy_live_entries(bundles[header], bundles[header] + bundles[header + 1u], thread);
    find_columns(row + 1u, header + 2u);

    let end_quad = (end + QUAD_LENGTH - 1u) / QUAD_LENGTH;
    var tile = start / QUAD_LENGTH;
    var passed = 0u;
    while tile < end_quad {
        if all_failed(bundle, live) {
            return;
        }
        refresh_copies(live, thread);
        let pause = min(end_quad, tile + THREADS * LOADS);
        loop {
            let quad = tile + thread;
            if quad < end_quad {
                load_columns(live.slots, quad, thread);
                let seen = end - OVERLOOKED;
                let inside = select(lanes_before(quad, seen), bits_before(quad, seen), PACKED);
                test_entries(bundle, live.count, span, quad, inside, thread);
                passed += min(QUAD_LENGTH, end - quad * QUAD_LENGTH);
            }
            continuing {
                tile += THREADS;
                break if tile >= pause;
            }
        }
    }
    if loops_still_run(this_round.two) {
        atomicAdd(&tallies[bundle].passed, passed);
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

fn elect(ticket: u32) -> u32 {
    return ticket;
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

// Where any live template of the entry is false.
fn test(entry: u32, index: u32, thread: u32) -> vec4u {
    return ~slot_0.low & is_live(entry, 0u);
}
