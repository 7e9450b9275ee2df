// What the scan and compaction kernels share.

// The instants of one dispatch: `start..end` of some spans, cut into stretches that a workgroup
// each takes.
struct Round {
    first_span: u32,
    spans: u32,
    start: u32,
    end: u32,
    // Both are a tile times a power of two.
    shortest_stretch: u32,
    longest_stretch: u32,
    // As many as keep the whole device busy.
    wanted_workgroups: u32,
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

fn stretches_per_span(stretch_length: u32) -> u32 {
    return (this_round.end - this_round.start + stretch_length - 1u) / stretch_length;
}
