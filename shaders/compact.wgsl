// Lists the bundles that still have live candidates, and sizes the next scan's grid to match.
// A thread takes a bundle. A workgroup counts its live ones first, and then claims room for all.

const THREADS = 64u;

// It comes with no bundles, and with the shortest stretches. The first three words are the scan's
// workgroup counts.
struct Grid {
    bundles: atomic<u32>,
    stretches: atomic<u32>,
    layers: u32,
    stretch_length: atomic<u32>,
}

@group(0) @binding(4) var<storage, read_write> worklist: array<u32>;
@group(0) @binding(5) var<storage, read_write> grid: Grid;

var<workgroup> listed: atomic<u32>;
var<workgroup> first_place: u32;

fn stretches(stretch_length: u32) -> u32 {
    return this_round.spans * stretches_per_span(stretch_length);
}

// A long stretch spreads the cost of starting a workgroup, so take the longest that leaves enough
// workgroups. More bundles never make it shorter. So each workgroup can offer the length for the
// bundles listed so far, and the last one's offer stands, in whatever order they run.
fn lengthen_stretches(bundles: u32) {
    var stretch_length = this_round.shortest_stretch;
    while stretch_length < this_round.longest_stretch
        && bundles * stretches(2u * stretch_length) >= this_round.wanted_workgroups {
        stretch_length *= 2u;
    }
    atomicMax(&grid.stretch_length, stretch_length);
    atomicMin(&grid.stretches, stretches(stretch_length));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let bundle = id.x;
    let is_live = bundle < this_round.bundles && atomicLoad(&tallies[bundle].alive) != 0u;
    var place = 0u;
    if is_live {
        place = atomicAdd(&listed, 1u);
    }
    workgroupBarrier();
    if thread == 0u {
        let count = atomicLoad(&listed);
        first_place = atomicAdd(&grid.bundles, count);
        lengthen_stretches(first_place + count);
    }
    workgroupBarrier();
    if is_live {
        worklist[first_place + place] = bundle;
    }
}
