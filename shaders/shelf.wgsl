// Loaded quads kept in workgroup memory, where an index picks an operand. A thread reads only what
// it wrote, so there is no barrier, and neighbours use neighbouring banks.

const KEEPS_HIGH = WIDE || (PACKED && MASKED);

var<workgroup> lows: array<vec4u, SLOTS * THREADS>;
var<workgroup> highs: array<vec4u, select(1u, SLOTS * THREADS, KEEPS_HIGH)>;
var<workgroup> flags: array<u32, select(1u, SLOTS * THREADS, KEEPS_FLAGS)>;

fn shelve(slot: u32, thread: u32, operand: Operand) {
    let at = slot * THREADS + thread;
    lows[at] = operand.low;
    if KEEPS_HIGH {
        highs[at] = operand.high;
    }
    if KEEPS_FLAGS {
        flags[at] = operand.flags;
    }
}

fn fetch(slot: u32, thread: u32) -> Operand {
    let at = slot * THREADS + thread;
    var operand = Operand(lows[at], NONE, 0u);
    if KEEPS_HIGH {
        operand.high = highs[at];
    }
    if KEEPS_FLAGS {
        operand.flags = flags[at];
    }
    return operand;
}
