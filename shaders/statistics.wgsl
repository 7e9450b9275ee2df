// Counts and ranges. A workgroup takes one column over one span.

const THREADS = 64u;

struct Grid {
    // Of a row of `places`.
    row_length: u32,
    two: u32,
}

// Ranges are of *keys*: two words, high then low, that order as unsigned integers.
struct Partial {
    least: vec2u,
    most: vec2u,
    known: u32,
    ones: u32,
    // The threads that saw all their instants.
    finished: u32,
    unused: u32,
}

@group(0) @binding(2) var<uniform> grid: Grid;
@group(0) @binding(3) var<storage, read_write> partials: array<Partial>;
// For each real column, over all spans: the complement of the high word of its least key, and the
// high word of its greatest, both rounded outward. Zero thus stands for no value yet.
@group(0) @binding(4) var<storage, read_write> real_ranges: array<atomic<u32>>;

var<workgroup> ranges: array<vec4u, THREADS>;
var<workgroup> known: atomic<u32>;
var<workgroup> ones: atomic<u32>;
var<workgroup> finished: atomic<u32>;

const EMPTY = vec4u(0xffffffffu, 0xffffffffu, 0u, 0u);
const TOP_BIT = vec4u(0x80000000u);

fn below(a: vec2u, b: vec2u) -> bool {
    return (a.x < b.x) | ((a.x == b.x) & (a.y < b.y));
}

fn hull(a: vec4u, b: vec4u) -> vec4u {
    return vec4u(select(a.xy, b.xy, below(b.xy, a.xy)), select(a.zw, b.zw, below(a.zw, b.zw)));
}

fn only(high: u32, low: u32, tested: u32) -> vec4u {
    return select(EMPTY, vec4u(high, low, high, low), tested != 0u);
}

// A comparison of floats here would lose denormals on some drivers, so the loop compares keys.
fn raise(cell: u32, key: u32) {
    var seen = atomicLoad(&real_ranges[cell]);
    while seen < key {
        let swap = atomicCompareExchangeWeak(&real_ranges[cell], seen, key);
        seen = select(swap.old_value, key, swap.exchanged);
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let row = group.y * grid.row_length;
    let end = places[row].x;
    let place = place_at(row + 1u + group.x);
    let is_packed = (place.format & LOG_WIDTH) == 0u;
    let is_real = (place.format & IS_REAL) != 0u;

    var known_here = NONE;
    var ones_here = NONE;
    for (var quad = thread; quad * 128u < end; quad += THREADS) {
        let tested = bits_before(quad, end) & load_known_bits(place, quad);
        known_here += countOneBits(tested);
        if is_packed {
            ones_here += countOneBits(page[place.low + quad] & tested);
        }
    }

    var range = EMPTY;
    for (var quad = thread; quad * 4u < select(end, 0u, is_packed); quad += THREADS) {
        let tested = lanes_before(quad, end) & spread(load_known_nibble(place, quad));
        var low = load_low(place, quad);
        var high = load_high(place, quad, low);
        // A negative real is a magnitude, so its order is reversed.
        let reversed = select(NONE, sign_of(high), is_real);
        low ^= reversed;
        high ^= reversed | select(NONE, TOP_BIT, (place.format & (IS_REAL | IS_SIGNED)) != 0u);
        range = hull(range, hull(only(high.x, low.x, tested.x), only(high.y, low.y, tested.y)));
        range = hull(range, hull(only(high.z, low.z, tested.z), only(high.w, low.w, tested.w)));
    }

    atomicAdd(&known, dot(known_here, vec4u(1u)));
    atomicAdd(&ones, dot(ones_here, vec4u(1u)));
    ranges[thread] = range;
    for (var pairs = THREADS / 2u; pairs > 0u; pairs /= 2u) {
        workgroupBarrier();
        if thread < pairs {
            range = hull(range, ranges[thread + pairs]);
            ranges[thread] = range;
        }
    }
    if thread == 0u && is_real && atomicLoad(&known) != 0u {
        // Dropping the low word moves a real toward zero, which is inward if it is the far bound.
        raise(group.x * 2u, ~range.x + u32(range.x < TOP_BIT.x && range.y != 0xffffffffu));
        raise(group.x * 2u + 1u, range.z + u32(range.z >= TOP_BIT.x && range.w != 0u));
    }
    atomicAdd(&finished, u32(loops_still_run(grid.two)));
    workgroupBarrier();
    if thread == 0u {
        partials[group.y * (grid.row_length - 1u) + group.x] =
            Partial(range.xy, range.zw, atomicLoad(&known), atomicLoad(&ones), atomicLoad(&finished), 0u);
    }
}
