// Lists the bundles that still have live candidates, and sizes the next scan's grid to match.
// One workgroup does it, so that it needs no second dispatch.

const THREADS = 64u;

@group(0) @binding(4) var<storage, read_write> worklist: array<u32>;
@group(0) @binding(5) var<storage, read_write> grid: vec3u;

var<workgroup> listed: atomic<u32>;

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32) {
    for (var bundle = thread; bundle < this_round.bundles; bundle += THREADS) {
        if atomicLoad(&tallies[bundle].alive) != 0u {
            worklist[atomicAdd(&listed, 1u)] = bundle;
        }
    }
    workgroupBarrier();
    if thread == 0u {
        grid = vec3u(atomicLoad(&listed), this_round.stretches, 1u);
    }
}
