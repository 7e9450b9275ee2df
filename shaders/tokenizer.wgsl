// Turns the text of a table into values.
//
// Text is handled in *cells* of 16 bytes, *runs* of 16 cells, and *tiles* of 64 runs. A workgroup
// takes a tile, and its threads load neighbouring cells. A token belongs to the cell that holds
// the separator after it. `count` and `scan` give each token its place, and `convert_short` or
// `convert` puts its value there.

struct Job {
    // The byte between tokens, in each byte of the word.
    delimiter: u32,
    // All ones if any run of white space parts two tokens, and zero if a token may be empty.
    spaced: u32,
    // The decimal mark, or 256 if only the host may read one.
    mark: u32,
    // Always 2, which the compiler cannot know.
    two: u32,
    // Token `i` goes to place `i % columns * pitch + i / columns`.
    columns: u32,
    pitch: u32,
    tiles: u32,
    // (2^32 - 1) / columns, as a division is slow.
    reciprocal: u32,
}

struct Status {
    workgroups: atomic<u32>,
    findings: atomic<u32>,
    // Tokens and line ends.
    totals: vec2u,
    // Those in each tile, and after `scan` those before each.
    tiles: array<vec2u>,
}

// Findings.
const UNFINISHED = 1u;
const NOT_TAKEN = 2u;
const NEGATIVE = 4u;
const PAST_I32 = 8u;

// Tags. A hard token's low word is where it ends in the text.
const FLAG = 0u;
const INTEGER = 1u;
const PAST_I64 = 2u;
const REAL = 3u;
const EMPTY = 4u;
const HARD = 5u;

const THREADS = 64u;
const RUN = 16u;
const TILE = THREADS * RUN;
// The cells of newlines before the text.
const LEAD = 2u;
const EACH_BYTE = 0x01010101u;
const LEAST_POWER = -342;
const POWERS = 651;

@group(0) @binding(0) var<uniform> parameters: Job;
@group(0) @binding(1) var<storage, read_write> status: Status;
@group(0) @binding(2) var<storage, read> text: array<vec4u>;
// For each cell, 16 bits of tokens and 16 of line ends before it in its tile, by round and thread.
@group(0) @binding(3) var<storage, read_write> ranks: array<vec4u>;
// For each line end, the tokens before it.
@group(0) @binding(4) var<storage, read_write> line_ends: array<u32>;
@group(0) @binding(5) var<storage, read_write> low: array<u32>;
@group(0) @binding(6) var<storage, read_write> high: array<u32>;
@group(0) @binding(7) var<storage, read_write> tags: array<u32>;
// Each power of ten: its leading 64 bits rounded down, and the exponent of the first of them.
@group(0) @binding(8) var<uniform> powers: array<vec4u, POWERS>;
// For each 1,024 values that `narrow` packs, their first word in `low` and their width.
@group(0) @binding(9) var<storage, read> targets: array<vec2u>;
@group(0) @binding(10) var<storage, read> values: array<vec4u>;

// A copy of `parameters`, which lavapipe would otherwise load again at each use.
var<private> job: Job;

var<workgroup> masks: array<u32, TILE + TILE / RUN + 1u>;
var<workgroup> sums: array<u32, 2u * THREADS>;
var<workgroup> flags: array<u32, 4u * THREADS + 4u * THREADS / RUN>;
var<workgroup> gathered: array<atomic<u32>, 32>;

// Skips a word in each run, so that threads a run apart use different banks.
fn skewed(index: u32) -> u32 {
    return index + index / RUN;
}

// The cell of its tile that a thread takes in a round. Eight neighbours share a cache line, and
// take the next line in the next round.
fn cell_of(thread: u32, round: u32) -> u32 {
    return (thread / 8u * RUN + round) * 8u + thread % 8u;
}

// Lavapipe stores a lane at a time, and moves all the arithmetic before a store into that loop,
// up to the nearest `select`.
fn computed(word: u32) -> u32 {
    return select(0u, word, job.two == 2u);
}

// Mesa 22.3 silently leaves all loops once it has run too many, and then this one runs once.
fn conclude(thread: u32, findings: u32) {
    var laps = 0u;
    while laps < job.two {
        laps++;
    }
    let all = findings | select(UNFINISHED, 0u, laps == 2u);
    if all != 0u && (atomicLoad(&status.findings) & all) != all {
        atomicOr(&status.findings, all);
    }
    if thread == 0u && laps == 2u {
        atomicAdd(&status.workgroups, 1u);
    }
}

// ---- Finding tokens ----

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
    return clear_tops(differs(cell, job.delimiter) & differs(cell, 0x0au * EACH_BYTE) & (not_blank | vec4(~job.spaced)));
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
        *total += countOneBits(token_ends(*before & 0xffffu, both & 0xffffu)) | (countOneBits(both >> 16u) << 16u);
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
    for (var first = 0u; first < job.tiles; first += THREADS) {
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

// ---- Integers of 32 bits, four digits at a time ----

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

// ---- Any token, a byte at a time ----

// Numbers of 64 bits are a low word and a high one.
fn add(a: vec2u, b: vec2u) -> vec2u {
    return a + b + vec2(0u, u32(a.x + b.x < a.x));
}

fn multiply(a: u32, b: u32) -> vec2u {
    let parts = vec4(a & 0xffffu, a & 0xffffu, a >> 16u, a >> 16u) * vec4(b & 0xffffu, b >> 16u, b & 0xffffu, b >> 16u);
    let middle = parts.y + (parts.x >> 16u) + (parts.z & 0xffffu);
    return vec2(a * b, parts.w + (parts.z >> 16u) + (middle >> 16u));
}

// The upper half of a product.
fn multiply_upper(a: vec2u, b: vec2u) -> vec2u {
    let first = add(multiply(a.y, b.x), vec2(multiply(a.x, b.x).y, 0u));
    let second = add(multiply(a.x, b.y), vec2(first.x, 0u));
    return add(add(multiply(a.y, b.y), vec2(first.y, 0u)), vec2(second.y, 0u));
}

// The f64 nearest to `digits` times a power of ten, and its tag. This is Eisel and Lemire's method
// with one product, which is less than 2 short: what that leaves too near a tie is hard.
fn nearest_real(digits: vec2u, power: i32, negative: bool) -> vec3u {
    let word = select(digits, vec2(0u, digits.x), digits.y == 0u);
    let zeros = countLeadingZeros(word.y) % 32u;
    let normal = vec2(word.x << zeros, (word.y << zeros) | ((word.x >> 1u) >> (31u - zeros)));
    let ten = powers[clamp(power - LEAST_POWER, 0, POWERS - 1)];
    let product = multiply_upper(normal, ten.xy);
    let top = product.y >> 31u;
    let spare = 10u + top;
    let half = 1u << (spare - 1u);
    let rest = product.x & (2u * half - 1u);
    let exponent = 1023 + bitcast<i32>(ten.z) + i32(63u + top - zeros - select(0u, 32u, digits.y == 0u));
    let kept = vec2((product.x >> spare) | (product.y << (32u - spare)), product.y >> spare);
    // The leading one, and a carry out of the rounding, add to the exponent.
    let bits = add(kept, vec2(u32(rest > half), (u32(exponent - 1) << 20u) | (u32(negative) << 31u)));
    let sure = u32(power - LEAST_POWER) < u32(POWERS) && rest != half && rest != half - 1u && exponent > 0 && exponent < 2046;
    return select(vec3(bits, select(HARD, REAL, sure)), vec3(0u, 0u, REAL), word.y == 0u);
}

// How far a token has got.
const BLANK = 0u;
const SIGNED = 1u;
const WHOLE = 2u;
const FRACTION = 3u;
const AFTER_E = 4u;
const EXPONENT_SIGNED = 5u;
const EXPONENT = 6u;
const OTHER = 7u;

struct Token {
    part: u32,
    // Without the blanks around it.
    length: u32,
    ended: bool,
    // Its last eight bytes in lower case, the last lowest.
    letters: vec2u,
    negative: bool,
    any_digit: bool,
    digits: vec2u,
    fraction_digits: i32,
    exponent: i32,
    exponent_negative: bool,
}

fn push_digit(token: ptr<function, Token>, digit: u32) {
    let before = (*token).digits;
    let tenfold = multiply(before.x, 10u) + vec2(0u, before.y * 10u);
    (*token).digits = add(tenfold, vec2(digit, 0u));
    (*token).fraction_digits += i32((*token).part == FRACTION);
    (*token).any_digit = true;
    // A tenth of 2^64 is 0x1999999999999999.9
    let overflows = before.y > 0x19999999u || (before.y == 0x19999999u && before.x > 0x99999999u - u32(digit > 5u));
    (*token).part = select(max((*token).part, WHOLE), OTHER, overflows);
}

fn push_byte(token: ptr<function, Token>, byte: u32) {
    let part = select((*token).part, OTHER, (*token).ended);
    if byte == 0x20u || byte == 0x09u || byte == 0x0du {
        (*token).ended = part != BLANK;
        return;
    }
    let letters = (*token).letters;
    (*token).letters = vec2((letters.x << 8u) | byte | 0x20u, (letters.y << 8u) | (letters.x >> 24u));
    // A blank inside a token keeps it from spelling a word.
    (*token).length += select(1u, 8u, (*token).ended);
    let digit = byte - 0x30u;
    let is_sign = byte == 0x2bu || byte == 0x2du;
    if digit < 10u && part <= FRACTION {
        push_digit(token, digit);
    } else if digit < 10u && part <= EXPONENT {
        (*token).exponent = min((*token).exponent * 10 + i32(digit), 10000);
        (*token).part = EXPONENT;
    } else if is_sign && part == BLANK {
        (*token).negative = byte == 0x2du;
        (*token).part = SIGNED;
    } else if is_sign && part == AFTER_E {
        (*token).exponent_negative = byte == 0x2du;
        (*token).part = EXPONENT_SIGNED;
    } else if byte == job.mark && part <= WHOLE {
        (*token).part = FRACTION;
    } else {
        (*token).part = select(OTHER, AFTER_E, (byte | 0x20u) == 0x65u && part <= FRACTION);
    }
}

// The low word, the high word and the tag.
fn value_of(token: Token) -> vec3u {
    let digits = token.digits;
    if token.part == WHOLE && token.negative {
        let fits = digits.y < 0x80000000u || all(digits == vec2(0u, 0x80000000u));
        return vec3(add(~digits, vec2(1u, 0u)), select(HARD, INTEGER, fits));
    }
    if token.part == WHOLE {
        let is_flag = token.length == 1u && digits.x < 2u;
        return vec3(digits, select(select(INTEGER, FLAG, is_flag), PAST_I64, digits.y > 0x7fffffffu));
    }
    if (token.part == FRACTION || token.part == EXPONENT) && token.any_digit {
        let exponent = select(token.exponent, -token.exponent, token.exponent_negative);
        return nearest_real(digits, exponent - token.fraction_digits, token.negative);
    }
    let is_true = token.length == 4u && token.letters.x == 0x74727565u;
    let is_false = token.length == 5u && all(token.letters == vec2(0x616c7365u, 0x66u));
    return vec3(u32(is_true), 0u, select(select(HARD, EMPTY, token.part == BLANK), FLAG, is_true || is_false));
}

// Byte `index` of three cells, picked without an array, which would leave the registers.
fn byte_at(first: vec4u, second: vec4u, third: vec4u, index: u32) -> u32 {
    let cell = select(select(first, second, index >= 16u), third, index >= 32u);
    let pair = select(cell.xy, cell.zw, (index & 8u) != 0u);
    return (select(pair.x, pair.y, (index & 4u) != 0u) >> (index % 4u * 8u)) & 0xffu;
}

@compute @workgroup_size(THREADS)
fn convert(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) thread: u32) {
    job = parameters;
    let before_tile = status.tiles[tile.x];
    for (var round = 0u; round < RUN; round++) {
        let cell = tile.x * TILE + cell_of(thread, round);
        let first = text[LEAD + cell - 2u];
        let second = text[LEAD + cell - 1u];
        let bytes = text[LEAD + cell];
        let before = separators(first) | (separators(second) << 16u);
        let here = separators(bytes);
        var ends = token_ends(before >> 16u, here);
        var at = locate(before_tile, tile.x * TILE + round * THREADS + thread, bytes, ends);
        for (; ends != 0u; ends &= ends - 1u) {
            let end = firstTrailingBit(ends);
            // 32 stands for any longer length.
            let length = countLeadingZeros((before >> end) | ((here << 1u) << (31u - end)));
            var token = Token();
            for (var index = 32u + end - length % 32u; index < 32u + end; index++) {
                push_byte(&token, byte_at(first, second, bytes, index));
            }
            let value = select(value_of(token), vec3(HARD), length == 32u);
            let place = place_of(at);
            low[place] = select(value.x, cell * 16u + end, value.z == HARD);
            high[place] = value.y;
            tags[place] = value.z;
            at = next(at);
        }
    }
    conclude(thread, 0u);
}

// ---- Packing ----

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
