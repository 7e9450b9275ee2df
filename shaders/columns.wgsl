// Reading columns. The scan and statistics kernels both start with this file.
//
// A thread takes a *quad* at a time: the values of four instants, or four words of packed booleans.

// A page of columns, as planes that start at multiples of 128 bytes.
@group(0) @binding(0) var<storage, read> page: array<vec4u>;

// A row for each span of instants: its length, its block and its offset in the block, then the
// place of each column.
@group(0) @binding(1) var<storage, read> places: array<vec4u>;

// The planes of one column over one span, as indices into `page`.
struct Place {
    low: u32,
    high: u32,
    known: u32,
    format: u32,
}

// The low bits of a format are the logarithm of the bits per value in the low plane.
const LOG_WIDTH = 7u;
const HAS_HIGH = 8u;
const HAS_KNOWN = 16u;
const IS_SIGNED = 32u;
const IS_REAL = 64u;

const NONE = vec4u(0u);
const ALL = vec4u(0xffffffffu);
const LANES = vec4u(0u, 1u, 2u, 3u);

fn mask(flags: vec4<bool>) -> vec4u {
    return select(NONE, ALL, flags);
}

// All ones where the top bit is set.
fn sign_of(words: vec4u) -> vec4u {
    return bitcast<vec4u>(bitcast<vec4i>(words) >> vec4u(31u));
}

fn place_at(index: u32) -> Place {
    let words = places[index];
    return Place(words.x, words.y, words.z, words.w);
}

// The low words of four values. Narrow ones share a load with the neighbouring threads.
fn load_low(place: Place, quad: u32) -> vec4u {
    let log_width = place.format & LOG_WIDTH;
    let first = quad << (log_width + 2u);
    let loaded = page[place.low + (first >> 7u)];
    let bits = first + (LANES << vec4u(log_width));
    let odd = (bits & vec4u(32u)) != NONE;
    let words = select(
        select(loaded.xxxx, loaded.yyyy, odd),
        select(loaded.zzzz, loaded.wwww, odd),
        (bits & vec4u(64u)) != NONE,
    );
    let ones = 0xffffffffu >> (32u - (1u << log_width));
    let sign = vec4u(select(0u, (ones >> 1u) + 1u, (place.format & IS_SIGNED) != 0u));
    return (((words >> (bits & vec4u(31u))) & vec4u(ones)) ^ sign) - sign;
}

fn load_high(place: Place, quad: u32, low: vec4u) -> vec4u {
    if (place.format & HAS_HIGH) != 0u {
        return page[place.high + quad];
    }
    return select(NONE, sign_of(low), (place.format & IS_SIGNED) != 0u);
}

// Which of 128 packed instants are known.
fn load_known_bits(place: Place, quad: u32) -> vec4u {
    if (place.format & HAS_KNOWN) != 0u {
        return page[place.known + quad];
    }
    return ALL;
}

// Which of four instants are known, as the low four bits.
fn load_known_nibble(place: Place, quad: u32) -> u32 {
    let words = load_known_bits(place, quad >> 5u);
    let pair = select(words.xy, words.zw, (quad & 16u) != 0u);
    return (select(pair.x, pair.y, (quad & 8u) != 0u) >> ((quad & 7u) * 4u)) & 15u;
}

fn spread(nibble: u32) -> vec4u {
    return mask((vec4u(nibble) & vec4u(1u, 2u, 4u, 8u)) != NONE);
}

// The packed instants of a quad that come before `end`.
fn bits_before(quad: u32, end: u32) -> vec4u {
    let left = vec4u(end) - min(vec4u(end), quad * 128u + LANES * 32u);
    return select((vec4u(1u) << (left & vec4u(31u))) - 1u, ALL, left >= vec4u(32u));
}

fn lanes_before(quad: u32, end: u32) -> vec4u {
    return mask(quad * 4u + LANES < vec4u(end));
}

// Mesa 22.3 gives a thread 65,535 loop iterations, and then runs each loop just once. `two` must
// come from a buffer, or the compiler would do this sum itself.
fn loops_still_run(two: u32) -> bool {
    var sum = 1u;
    for (var lap = 0u; lap < two; lap++) {
        sum = sum * 3u + lap;
    }
    return sum == 10u;
}
