// Converts integers of 32 bits, four digits at a time.

// Ones in the last `length` of 12 bytes.
fn last_bytes(length: u32) -> vec3u {
    let half = 4u * (vec3(4u) - min(vec3(4u), max(vec3(length), vec3(8u, 4u, 0u)) - vec3(8u, 4u, 0u)));
    return (vec3(~0u) << half) << half;
}

// The 12 bytes before byte `end` of a cell.
fn window(before: vec4u, cell: vec4u, end: u32) -> vec3u {
    let upper = (end & 8u) != 0u;
    let four = select(vec4(before.yzw, cell.x), vec4(before.w, cell.xyz), upper);
    let words = select(four, vec4(four.yzw, select(cell.y, cell.w, upper)), (end & 4u) != 0u);
    let shift = end % 4u * 8u;
    return (words.xyz >> vec3(shift)) | ((words.yzw << vec3(1u)) << vec3(31u - shift));
}

// The value of the token that ends `bytes`, and the findings on it.
fn short_integer(bytes: vec3u, length: u32) -> vec2u {
    let token = last_bytes(length);
    let rest = last_bytes(length - 1u);
    let negative = all(((bytes ^ vec3(0x2du * EACH_BYTE)) & token & ~rest) == vec3(0u));
    let digits = (bytes ^ vec3(0x30u * EACH_BYTE)) & select(token, rest, negative);
    let strays = ((digits + 0x76u * EACH_BYTE) | digits) & vec3(0x80u * EACH_BYTE);
    let pairs = (digits * 10u + (digits >> vec3(8u))) & vec3(0x00ff00ffu);
    let fours = (pairs * 100u + (pairs >> vec3(16u))) & vec3(0xffffu);
    let tail = fours.y * 10000u + fours.z;
    let magnitude = fours.x * 100000000u + tail;
    let fits = (fours.x < 43u) & (magnitude >= tail) & !(negative & (magnitude > 0x80000000u));
    // `01` and `-0` make a column numeric, which their values would not show.
    let value = select(magnitude, 0u - magnitude, negative);
    let plain = (length - 1u < 12u) & all(strays == vec3(0u)) & ((value > 1u) | ((length == 1u) & !negative));
    let sign = select(select(0u, PAST_I32, magnitude > 0x7fffffffu), NEGATIVE, negative);
    return vec2(value, select(NOT_TAKEN, sign, fits & plain));
}

@compute @workgroup_size(THREADS)
fn convert_short(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) thread: u32) {
    job = parameters;
    var findings = 0u;
    let before_tile = status.tiles[tile.x];
    for (var round = 0u; round < RUN; round++) {
        let cell = tile.x * TILE + cell_of(thread, round);
        let before = text[LEAD + cell - 1u];
        let bytes = text[LEAD + cell];
        let both = separators(before) | (separators(bytes) << 16u);
        var ends = token_ends(both & 0xffffu, both >> 16u);
        var at = locate(before_tile, tile.x * TILE + round * THREADS + thread, bytes, ends);
        loop {
            if ends != 0u {
                let end = firstTrailingBit(ends);
                let read = short_integer(window(before, bytes, end), countLeadingZeros(both << (16u - end)));
                low[place_of(at)] = computed(read.x);
                findings |= read.y;
            }
            at = next(at);
            ends &= ends - 1u;
            continuing {
                break if ends == 0u;
            }
        }
    }
    conclude(thread, findings);
}
