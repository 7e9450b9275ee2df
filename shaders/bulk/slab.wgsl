// How the two kernels that make sets share out the work.

// Those of 32 instants that the stretch has.
fn within_stretch(word: u32) -> u32 {
    return lane_of(bits_before(word >> 2u, job.len - OVERLOOKED), word);
}

// A workgroup makes a *slab* of one set: a word for each thread.
struct Slab {
    // Among the job's sets.
    number: u32,
    first_word: u32,
}

fn slab_of(group: vec3u, groups: vec3u) -> Slab {
    let slabs = (job.words + THREADS - 1u) / THREADS;
    let number = workgroup_number(group, groups);
    return Slab(number / slabs, number % slabs * THREADS);
}

// Values are read in eight laps, in each of which neighbouring threads load neighbouring quads.
fn quad_in_lap(slab: Slab, lap: u32, thread: u32) -> u32 {
    return 8u * slab.first_word + lap * THREADS + thread;
}

var<workgroup> nibbles_by_lap: array<u32, THREADS>;

// Takes from each thread a nibble for each of its laps, and gives it its word of the slab.
fn exchange(nibbles: u32, thread: u32) -> u32 {
    nibbles_by_lap[thread] = nibbles;
    workgroupBarrier();
    var word = 0u;
    for (var quad = 0u; quad < 8u; quad++) {
        word |= ((nibbles_by_lap[thread % 8u * 8u + quad] >> (thread / 8u * 4u)) & 15u) << (4u * quad);
    }
    return word;
}
