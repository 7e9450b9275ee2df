// Makes the sets of instants at which one formula fails.

// For each binding: its set, the column of each input, and its parameters.
@group(0) @binding(3) var<storage, read> parameters: array<u32>;
@group(0) @binding(4) var<storage, read_write> sets: array<u32>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let slab = slab_of(group, groups);
    if slab.number >= job.count {
        return;
    }
    let row = slab.number * job.size;
    find_columns(row + 1u);
    var nibbles = 0u;
    for (var lap = 0u; lap < 8u && 4u * quad_in_lap(slab, lap, thread) < job.len; lap++) {
        nibbles |= nibble_of(formula_at(quad_in_lap(slab, lap, thread), row + 1u + INPUTS)) << (4u * lap);
    }
    let holds = exchange(nibbles, thread);
    let word = slab.first_word + thread;
    if word < job.words {
        sets[parameters[row] * job.words + word] = within_stretch(word) & all_known(word) & ~holds;
    }
}
