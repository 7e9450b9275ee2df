// What the kernels of this folder share. All but `ranking.wgsl` also start with `columns.wgsl`, and have one
// place for each column.

const THREADS = 64u;

// A grid has two dimensions only because one is limited to 65,535 workgroups.
fn workgroup_number(group: vec3u, groups: vec3u) -> u32 {
    return group.y * groups.x + group.x;
}

fn count_ones(words: vec4u) -> u32 {
    let counts = countOneBits(words);
    return counts.x + counts.y + counts.z + counts.w;
}

fn has_any(words: vec4u) -> bool {
    return (words.x | words.y | words.z | words.w) != 0u;
}

// The position of the lowest of 128 bits that is set. There is one.
fn first_one(words: vec4u) -> u32 {
    let positions = firstTrailingBit(words) | vec4u(0u, 32u, 64u, 96u);
    return min(min(positions.x, positions.y), min(positions.z, positions.w));
}

fn only_bit(position: u32) -> vec4u {
    return select(vec4u(0u), vec4u(1u << (position & 31u)), vec4u(0u, 1u, 2u, 3u) == vec4u(position >> 5u));
}
