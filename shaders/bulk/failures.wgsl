// Makes the sets of instants at which one formula fails. A thread takes 32 instants of one binding.

// For each binding: its set, the column of each input, and its parameters.
@group(0) @binding(3) var<storage, read> parameters: array<u32>;
@group(0) @binding(4) var<storage, read_write> sets: array<u32>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let index = workgroup_number(group, groups) * THREADS + thread;
    let binding = index / job.words;
    let word = index % job.words;
    if binding >= job.count {
        return;
    }
    let row = binding * job.size;
    find_columns(row + 1u);
    let tested = within_stretch(word) & all_known(word);
    var holds = 0u;
    if tested != 0u {
        for (var quad = 0u; quad < 8u; quad++) {
            holds |= nibble_of(formula_at(8u * word + quad, row + 1u + INPUTS)) << (4u * quad);
        }
    }
    sets[parameters[row] * job.words + word] = tested & ~holds;
}
