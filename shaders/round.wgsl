// What the scan and compaction kernels share.

// The instants of one dispatch: `start..end` of each span from `first_span` on, cut into
// stretches that a workgroup each takes.
struct Round {
    first_span: u32,
    start: u32,
    end: u32,
    stretch_length: u32,
    stretches_per_span: u32,
    stretches: u32,
    // Of a row of `places`.
    row_length: u32,
    bundles: u32,
    two: u32,
}

struct Tally {
    // Candidates of a bundle that have not failed.
    alive: atomic<u32>,
    // Instants that they have been tested on. Only the full count shows that they hold.
    passed: atomic<u32>,
}

@group(0) @binding(2) var<uniform> this_round: Round;
@group(0) @binding(3) var<storage, read_write> tallies: array<Tally>;
