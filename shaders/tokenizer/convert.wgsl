// Converts any token, a byte at a time.

// Numbers of 64 bits are a low word and a high one.
fn add(a: vec2u, b: vec2u) -> vec2u {
    return a + b + vec2(0u, u32(a.x + b.x < a.x));
}

fn multiply(a: u32, b: u32) -> vec2u {
    let parts = vec2(a & 0xffffu, a >> 16u).xxyy * vec2(b & 0xffffu, b >> 16u).xyxy;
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
    let in_range = u32(power - LEAST_POWER) < u32(POWERS) && exponent > 0 && exponent < 2046;
    let sure = in_range && rest != half && rest != half - 1u;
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
    let most = vec2(0x99999999u - u32(digit > 5u), 0x19999999u);
    let overflows = before.y > most.y || (before.y == most.y && before.x > most.x);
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
    let otherwise = select(HARD, EMPTY, token.part == BLANK);
    return vec3(u32(is_true), 0u, select(otherwise, FLAG, is_true || is_false));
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
