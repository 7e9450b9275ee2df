// Finds the tokens, and the place of each among all.

// The top bit of each byte tells whether it differs from that of `bytes`, which is ASCII.
fn differs(cell: vec4u, bytes: u32) -> vec4u {
    return (((cell ^ vec4(bytes)) & vec4(0x7f7f7f7fu)) + 0x7f7f7f7fu) | cell;
}

// A bit for each byte whose top bit is clear.
fn clear_tops(cell: vec4u) -> u32 {
    let tops = (~cell >> vec4(7u)) & vec4(EACH_BYTE);
    let pairs = ((tops.xz | (tops.yw << vec2(4u))) * 0x01020408u) >> vec2(24u);
    return pairs.x | (pairs.y << 8u);
}

fn newlines(cell: vec4u) -> u32 {
    return clear_tops(differs(cell, 0x0au * EACH_BYTE));
}

fn separators(cell: vec4u) -> u32 {
    // Form feed and carriage return differ in their lowest bit alone.
    let not_blank = differs(cell, 0x09u * EACH_BYTE) & differs(cell | vec4(EACH_BYTE), 0x0du * EACH_BYTE);
    let neither = differs(cell, job.delimiter) & differs(cell, 0x0au * EACH_BYTE);
    return clear_tops(neither & (not_blank | vec4(~job.spaced)));
}

// The separators that end a token, given those of the cell and of the one before.
fn token_ends(before: u32, here: u32) -> u32 {
    return here & ~(((here << 1u) | (before >> 15u)) & job.spaced);
}

// The sum of `own` over the threads before this one, and over all.
fn prefix_sum(thread: u32, own: u32) -> vec2u {
    var sum = own;
    for (var reach = 1u; reach < THREADS; reach *= 2u) {
        sums[THREADS + thread] = sum;
        workgroupBarrier();
        // The lower half stays zero.
        sum += sums[THREADS + thread - reach];
        workgroupBarrier();
    }
    sums[THREADS + thread] = sum;
    return vec2(sum - own, workgroupUniformLoad(&sums[2u * THREADS - 1u]));
}

// The ranks of four cells, which also advance `total`, and leave their last mask in `before`.
fn rank_four(first: u32, before: ptr<function, u32>, total: ptr<function, u32>) -> vec4u {
    var four = vec4(0u);
    for (var cell = first; cell < first + 4u; cell++) {
        four = vec4(four.yzw, *total);
        let both = masks[skewed(cell + 1u)];
        let ends = token_ends(*before & 0xffffu, both & 0xffffu);
        *total += countOneBits(ends) | (countOneBits(both >> 16u) << 16u);
        *before = both;
    }
    return four;
}

@compute @workgroup_size(THREADS)
fn count(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) thread: u32) {
    job = parameters;
    let first = LEAD + tile.x * TILE;
    for (var round = 0u; round < RUN; round++) {
        let cell = cell_of(thread, round);
        let bytes = text[first + cell];
        masks[skewed(cell + 1u)] = computed(separators(bytes) | (newlines(bytes) << 16u));
    }
    if thread == 0u {
        masks[0] = separators(text[first - 1u]);
    }
    workgroupBarrier();

    // Now each thread takes a run.
    var before = masks[skewed(thread * RUN)];
    var total = 0u;
    let a = rank_four(thread * RUN, &before, &total);
    let b = rank_four(thread * RUN + 4u, &before, &total);
    let c = rank_four(thread * RUN + 8u, &before, &total);
    let d = rank_four(thread * RUN + 12u, &before, &total);
    let sum = prefix_sum(thread, total);
    // Its cells are those of eight threads in two rounds.
    let at = (tile.x * TILE + thread % 8u * 2u * THREADS + thread / 8u * 8u) / 4u;
    ranks[at] = a + sum.x;
    ranks[at + 1u] = b + sum.x;
    ranks[at + THREADS / 4u] = c + sum.x;
    ranks[at + THREADS / 4u + 1u] = d + sum.x;
    if thread == 0u {
        status.tiles[tile.x] = vec2(sum.y & 0xffffu, sum.y >> 16u);
    }
    conclude(thread, 0u);
}

// One workgroup walks all the tiles, so that none has to wait for another.
@compute @workgroup_size(THREADS)
fn scan(@builtin(local_invocation_index) thread: u32) {
    job = parameters;
    var carried = vec2(0u);
    // A barrier may not depend on a private variable, even on a copy of a uniform one.
    for (var first = 0u; first < parameters.tiles; first += THREADS) {
        let tile = first + thread;
        var own = vec2(0u);
        if tile < job.tiles {
            own = status.tiles[tile];
        }
        let tokens = prefix_sum(thread, own.x);
        let lines = prefix_sum(thread, own.y);
        if tile < job.tiles {
            status.tiles[tile] = carried + vec2(tokens.x, lines.x);
        }
        carried += vec2(tokens.y, lines.y);
    }
    if thread == 0u {
        status.totals = carried;
    }
    conclude(thread, 0u);
}

// Records a cell's line ends, and gives the row and column of its first token.
fn locate(before_tile: vec2u, turn: u32, bytes: vec4u, ends: u32) -> vec2u {
    let rank = ranks[turn / 4u][turn % 4u];
    var before = before_tile + vec2(rank & 0xffffu, rank >> 16u);
    var left = newlines(bytes);
    loop {
        if left != 0u {
            line_ends[before.y] = before.x + countOneBits(ends & (left ^ (left - 1u)));
        }
        before.y++;
        left &= left - 1u;
        continuing {
            break if left == 0u;
        }
    }
    // The estimate is right, or one short.
    let row = multiply(before.x, job.reciprocal).y;
    let column = before.x - row * job.columns;
    return select(vec2(row, column), vec2(row + 1u, column - job.columns), column >= job.columns);
}

fn place_of(at: vec2u) -> u32 {
    return computed(at.y * job.pitch + at.x);
}

fn next(at: vec2u) -> vec2u {
    return select(vec2(at.x, at.y + 1u), vec2(at.x + 1u, 0u), at.y + 1u == job.columns);
}
