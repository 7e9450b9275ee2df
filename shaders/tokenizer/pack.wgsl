// Packs values as the engine scans them.

// Text in which every second byte is `0` or `1`, with spaces between, goes straight to bits.
@compute @workgroup_size(THREADS)
fn pack_flags(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) thread: u32) {
    job = parameters;
    var strays = vec4(0u);
    for (var quarter = 0u; quarter < 4u; quarter++) {
        var bytes = 0u;
        for (var round = 0u; round < 4u; round++) {
            let cell = text[tile.x * TILE + cell_of(thread, quarter * 4u + round)] ^ vec4(0x20302030u);
            strays |= cell;
            let spread = cell.x | (cell.y << 2u) | (cell.z << 4u) | (cell.w << 6u);
            bytes |= ((spread | (spread >> 15u)) & 0xffu) << (round * 8u);
        }
        flags[skewed(quarter * THREADS + thread)] = computed(bytes);
    }
    workgroupBarrier();

    // Four neighbours hold the bytes of a word for each of four rounds.
    let first = skewed(thread * 4u);
    let four = vec4(flags[first], flags[first + 1u], flags[first + 2u], flags[first + 3u]);
    for (var round = 0u; round < 4u; round++) {
        let bytes = ((four >> vec4(round * 8u)) & vec4(0xffu)) << vec4(0u, 8u, 16u, 24u);
        let cell = tile.x * TILE + cell_of(thread % 16u * 4u, thread / 16u * 4u + round);
        low[cell / 4u] = computed(bytes.x | bytes.y | bytes.z | bytes.w);
    }
    conclude(thread, select(0u, NOT_TAKEN, any((strays & vec4(0xfffefffeu)) != vec4(0u))));
}

// Packs 1,024 values into 1, 8 or 16 bits each.
@compute @workgroup_size(THREADS)
fn narrow(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) thread: u32) {
    job = parameters;
    let goal = targets[tile.x];
    for (var four = thread; four < 256u; four += THREADS) {
        let kept = values[tile.x * 256u + four] & vec4((1u << goal.y) - 1u);
        let pairs = kept.xz | (kept.yw << vec2(goal.y));
        let joined = pairs.x | (pairs.y << (2u * goal.y % 32u));
        if goal.y == 1u {
            atomicOr(&gathered[four / 8u], computed(joined << (four % 8u * 4u)));
        } else if goal.y == 8u {
            low[goal.x + four] = computed(joined);
        } else {
            low[goal.x + 2u * four] = pairs.x;
            low[goal.x + 2u * four + 1u] = pairs.y;
        }
    }
    workgroupBarrier();
    if goal.y == 1u && thread < 32u {
        low[goal.x + thread] = atomicLoad(&gathered[thread]);
    }
    conclude(thread, 0u);
}
