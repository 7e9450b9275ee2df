// Turns the text of a table into values. The other files here follow this one, as one module.
//
// Text is handled in *cells* of 16 bytes, *runs* of 16 cells, and *tiles* of 64 runs. A workgroup
// takes a tile, and its threads load neighbouring cells. A token belongs to the cell that holds
// the separator after it. `count` and `scan` give each token its place, and `convert_short` or
// `convert` puts its value there.

struct Job {
    // The byte between tokens, in each byte of the word.
    delimiter: u32,
    // All ones if any run of white space parts two tokens, and zero if a token may be empty.
    spaced: u32,
    // The decimal mark, or 256 if only the host may read one.
    mark: u32,
    // Always 2, which the compiler cannot know.
    two: u32,
    // Token `i` goes to place `i % columns * pitch + i / columns`.
    columns: u32,
    pitch: u32,
    tiles: u32,
    // (2^32 - 1) / columns, as a division is slow.
    reciprocal: u32,
}

struct Status {
    workgroups: atomic<u32>,
    findings: atomic<u32>,
    // Tokens and line ends.
    totals: vec2u,
    // Those in each tile, and after `scan` those before each.
    tiles: array<vec2u>,
}

// Findings.
const UNFINISHED = 1u;
const NOT_TAKEN = 2u;
const NEGATIVE = 4u;
const PAST_I32 = 8u;

// Tags. A hard token's low word is where it ends in the text.
const FLAG = 0u;
const INTEGER = 1u;
const PAST_I64 = 2u;
const REAL = 3u;
const EMPTY = 4u;
const HARD = 5u;

const THREADS = 64u;
const RUN = 16u;
const TILE = THREADS * RUN;
// The cells of newlines before the text.
const LEAD = 2u;
const EACH_BYTE = 0x01010101u;
const LEAST_POWER = -342;
const POWERS = 651;

@group(0) @binding(0) var<uniform> parameters: Job;
@group(0) @binding(1) var<storage, read_write> status: Status;
@group(0) @binding(2) var<storage, read> text: array<vec4u>;
// For each cell, 16 bits of tokens and 16 of line ends before it in its tile, by round and thread.
@group(0) @binding(3) var<storage, read_write> ranks: array<vec4u>;
// For each line end, the tokens before it.
@group(0) @binding(4) var<storage, read_write> line_ends: array<u32>;
@group(0) @binding(5) var<storage, read_write> low: array<u32>;
@group(0) @binding(6) var<storage, read_write> high: array<u32>;
@group(0) @binding(7) var<storage, read_write> tags: array<u32>;
// Each power of ten: its leading 64 bits rounded down, and the exponent of the first of them.
@group(0) @binding(8) var<uniform> powers: array<vec4u, POWERS>;
// For each 1,024 values that `narrow` packs, their first word in `low` and their width.
@group(0) @binding(9) var<storage, read> targets: array<vec2u>;
@group(0) @binding(10) var<storage, read> values: array<vec4u>;

// A copy of `parameters`, which lavapipe would otherwise load again at each use.
var<private> job: Job;

var<workgroup> masks: array<u32, TILE + TILE / RUN + 1u>;
var<workgroup> sums: array<u32, 2u * THREADS>;
var<workgroup> flags: array<u32, 4u * THREADS + 4u * THREADS / RUN>;
var<workgroup> gathered: array<atomic<u32>, 32>;

// Skips a word in each run, so that threads a run apart use different banks.
fn skewed(index: u32) -> u32 {
    return index + index / RUN;
}

// The cell of its tile that a thread takes in a round. Eight neighbours share a cache line, and
// take the next line in the next round.
fn cell_of(thread: u32, round: u32) -> u32 {
    return (thread / 8u * RUN + round) * 8u + thread % 8u;
}

// Lavapipe stores a lane at a time, and moves all the arithmetic before a store into that loop,
// up to the nearest `select`.
fn computed(word: u32) -> u32 {
    return select(0u, word, job.two == 2u);
}

// Mesa 22.3 silently leaves all loops once it has run too many, and then this one runs once.
fn conclude(thread: u32, findings: u32) {
    var laps = 0u;
    while laps < job.two {
        laps++;
    }
    let all = findings | select(UNFINISHED, 0u, laps == 2u);
    if all != 0u && (atomicLoad(&status.findings) & all) != all {
        atomicOr(&status.findings, all);
    }
    if thread == 0u && laps == 2u {
        atomicAdd(&status.workgroups, 1u);
    }
}
