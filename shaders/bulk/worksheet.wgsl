// What the kernels of a worksheet share. A *set* has a bit for each instant of the stretch.

struct Job {
    // The instants of the stretch, and the words of a set: a multiple of four.
    len: u32,
    words: u32,
    // The sets to make, or the answers to give.
    count: u32,
    // For `failures.wgsl`, the words of a binding. For `queries.wgsl`, the number of queries.
    size: u32,
    // For `sets.wgsl`, whether it makes the flips, or all the rest.
    makes_flips: u32,
    two: u32,
}

@group(0) @binding(2) var<uniform> job: Job;
