// Bounds on computed reals, in integer arithmetic alone: drivers flush denormals, reassociate and
// round as they please.
//
// A *key* is the high word of an f64's magnitude, negated if the real is negative. It stands for
// the f64 with a low word of zero, so it has the whole range and 21 bits of precision, and keys
// order as their reals do. Rounding is monotonic, so bounds on an exact result that are themselves
// f64s also bound the rounded one.

struct Bounds {
    low: vec4i,
    high: vec4i,
}

const INFINITE = vec4i(0x7ff00000);
const KEY_OF_ONE = vec4i(0x3ff00000);
const ZERO = vec4i(0);
const ANY_REAL = Bounds(-INFINITE, INFINITE);

// A magnitude of `digits * 2^(exponent - 1043)`. The top bit of the digits is bit 20.
struct Parts {
    digits: vec4u,
    exponent: vec4i,
}

fn parts_of(key: vec4i) -> Parts {
    let field = abs(key) >> vec4u(20u);
    let digits = vec4u((abs(key) & vec4i(0xfffff)) | (min(field, vec4i(1)) << vec4u(20u)));
    let shift = countLeadingZeros(digits) - 11u;
    return Parts(digits << shift, max(field, vec4i(1)) - vec4i(shift));
}

// The key of `digits * 2^(exponent - 1043)`, rounded toward zero.
fn key_of(negative: vec4<bool>, digits: vec4u, exponent: vec4i) -> vec4i {
    let zeros = countLeadingZeros(digits | vec4u(1u));
    let field = exponent + 11 - vec4i(zeros);
    let denormal = vec4u(clamp(1 - field, ZERO, vec4i(31)));
    let kept = vec4i(((digits << zeros) >> vec4u(11u)) >> denormal);
    let magnitude = min(((clamp(field, vec4i(1), vec4i(2047)) - 1) << vec4u(20u)) + (kept & vec4i(0xfffff)), INFINITE - 0x100000)
        + (kept & vec4i(0x100000));
    return select(select(magnitude, -magnitude, negative), ZERO, digits == NONE);
}

// The three operations on finite keys are each less than two keys from the exact result.

fn key_sum(a: vec4i, b: vec4i) -> vec4i {
    let swap = abs(a) < abs(b);
    let larger = parts_of(select(a, b, swap));
    let smaller = parts_of(select(b, a, swap));
    let gap = vec4u(clamp(larger.exponent - smaller.exponent, ZERO, vec4i(31)));
    let aligned = (smaller.digits << vec4u(10u)) >> gap;
    let digits = (larger.digits << vec4u(10u)) + select(aligned, NONE - aligned, (a ^ b) < ZERO);
    return key_of(select(a, b, swap) < ZERO, digits, larger.exponent - 10);
}

fn key_product(a: vec4i, b: vec4i) -> vec4i {
    let left = parts_of(a);
    let right = parts_of(b);
    let digits = multiply_high(left.digits << vec4u(11u), right.digits << vec4u(11u));
    return key_of((a ^ b) < ZERO, digits, left.exponent + right.exponent - 1033);
}

fn key_quotient(a: vec4i, b: vec4i) -> vec4i {
    let left = parts_of(a);
    let right = parts_of(b);
    let divisor = max(right.digits, vec4u(1u));
    let step = vec4u(11u);
    let first = (left.digits << step) / divisor;
    let rest = (left.digits << step) - first * divisor;
    return key_of((a ^ b) < ZERO, (first << step) + (rest << step) / divisor, left.exponent - right.exponent + 1021);
}

fn unbounded(a: Bounds) -> vec4<bool> {
    return max(-a.low, a.high) >= INFINITE;
}

fn outward(low: vec4i, high: vec4i, slack: vec4i, anything: vec4<bool>) -> Bounds {
    return Bounds(
        select(max(low - slack, -INFINITE), -INFINITE, anything),
        select(min(high + slack, INFINITE), INFINITE, anything),
    );
}

// From the two words of an exact real, as the kernels hold it: a signed magnitude in two's complement.
fn real_bounds(low: vec4u, high: vec4u) -> Bounds {
    return Bounds(bitcast<vec4i>(high), bitcast<vec4i>(high - mask(low != NONE)));
}

fn real_pick(choice: vec4u, chosen: Bounds, otherwise: Bounds) -> Bounds {
    return Bounds(select(otherwise.low, chosen.low, choice != NONE), select(otherwise.high, chosen.high, choice != NONE));
}

fn real_hull(a: Bounds, b: Bounds) -> Bounds {
    return Bounds(min(a.low, b.low), max(a.high, b.high));
}

fn real_min(a: Bounds, b: Bounds) -> Bounds {
    return Bounds(min(a.low, b.low), min(a.high, b.high));
}

fn real_max(a: Bounds, b: Bounds) -> Bounds {
    return Bounds(max(a.low, b.low), max(a.high, b.high));
}

fn real_negate(a: Bounds) -> Bounds {
    return Bounds(-a.high, -a.low);
}

fn real_abs(a: Bounds) -> Bounds {
    return Bounds(max(ZERO, max(a.low, -a.high)), max(-a.low, a.high));
}

fn real_add(a: Bounds, b: Bounds) -> Bounds {
    return outward(key_sum(a.low, b.low), key_sum(a.high, b.high), vec4i(2), unbounded(a) | unbounded(b));
}

// Bounds on a product or quotient from those on its magnitude, and the signs of its operands.
fn with_signs(a: Bounds, b: Bounds, least: vec4i, most: vec4i, anything: vec4<bool>) -> Bounds {
    let positive = ((a.high > ZERO) & (b.high > ZERO)) | ((a.low < ZERO) & (b.low < ZERO));
    let negative = ((a.high > ZERO) & (b.low < ZERO)) | ((a.low < ZERO) & (b.high > ZERO));
    return outward(select(least, -most, negative), select(-least, most, positive), vec4i(2), anything);
}

fn real_multiply(a: Bounds, b: Bounds) -> Bounds {
    let left = real_abs(a);
    let right = real_abs(b);
    let least = key_product(left.low, right.low);
    return with_signs(a, b, least, key_product(left.high, right.high), unbounded(a) | unbounded(b));
}

fn real_divide(a: Bounds, b: Bounds) -> Bounds {
    let left = real_abs(a);
    let right = real_abs(b);
    let anything = unbounded(a) | unbounded(b) | (right.low == ZERO);
    return with_signs(a, b, key_quotient(left.low, right.high), key_quotient(left.high, right.low), anything);
}

// A remainder has the sign of the dividend, and is no larger than either operand.
fn real_remainder(a: Bounds, b: Bounds) -> Bounds {
    let most = real_abs(b).high;
    return Bounds(clamp(a.low, -most, ZERO), clamp(a.high, ZERO, most));
}

// Halving a key's distance from 1 gives a root that is at most 7% too large. Each of Newton's steps
// squares that error, and adds less than four keys of its own.
fn key_root(key: vec4i) -> vec4i {
    var root = (key >> vec4u(1u)) + (KEY_OF_ONE >> vec4u(1u));
    root = key_sum(root, key_quotient(key, root)) - 0x100000;
    return key_sum(root, key_quotient(key, root)) - 0x100000;
}

// The least normal real. The keys of smaller ones are not near their logarithms.
const NORMAL = vec4i(0x100000);

fn real_sqrt(a: Bounds) -> Bounds {
    let low = select(key_root(a.low) - 32, ZERO, a.low < NORMAL);
    return Bounds(low, select(key_root(max(a.high, NORMAL)) + 32, INFINITE, a.high >= INFINITE));
}

// A key's distance from 1, over 2^20, is at most 0.0861 less than the logarithm to base 2.
const LOGARITHM_ERROR = vec4i(90400);
const LN_2 = Bounds(vec4i(0x3fe62e42), vec4i(0x3fe62e43));
const LOG2_E = Bounds(vec4i(0x3ff71547), vec4i(0x3ff71548));

fn key_of_fixed(fixed: vec4i) -> vec4i {
    return key_of(fixed < ZERO, vec4u(abs(fixed)), vec4i(1023));
}

// Toward zero, and no further from it than 1,024.
fn fixed_of_key(key: vec4i) -> vec4i {
    let parts = parts_of(min(abs(key), vec4i(0x40900000)));
    let magnitude = vec4i((parts.digits << vec4u(10u)) >> vec4u(clamp(1033 - parts.exponent, ZERO, vec4i(31))));
    return select(magnitude, -magnitude, key < ZERO);
}

fn real_log(a: Bounds) -> Bounds {
    let low = key_of_fixed(max(a.low, NORMAL) - KEY_OF_ONE - 16);
    let high = key_of_fixed(max(a.high, NORMAL) - KEY_OF_ONE + LOGARITHM_ERROR);
    let scaled = real_multiply(Bounds(low - 1, high + 1), LN_2);
    return Bounds(select(scaled.low, -INFINITE, a.low < NORMAL), select(scaled.high, INFINITE, a.high >= INFINITE));
}

fn real_exp(a: Bounds) -> Bounds {
    let power = real_multiply(a, LOG2_E);
    let low = KEY_OF_ONE + fixed_of_key(power.low) - LOGARITHM_ERROR;
    let high = KEY_OF_ONE + fixed_of_key(power.high) + 16;
    return Bounds(select(low, ZERO, low < NORMAL), clamp(high, NORMAL, INFINITE));
}

// Only a base that is surely positive gives a result of known sign. A base that may be zero has a
// logarithm without a bound, and so has the result.
fn real_power(a: Bounds, b: Bounds) -> Bounds {
    let magnitude = real_exp(real_multiply(real_log(real_abs(a)), b));
    return Bounds(select(-magnitude.high, magnitude.low, a.low > ZERO), magnitude.high);
}

fn real_may_be_less(a: Bounds, b: Bounds) -> vec4u {
    return mask(a.low < b.high);
}

fn real_may_be_at_most(a: Bounds, b: Bounds) -> vec4u {
    return mask(a.low <= b.high);
}

fn real_may_be_within(a: Bounds, b: Bounds, keys: vec4u) -> vec4u {
    return mask((a.low - vec4i(keys) <= b.high) & (b.low - vec4i(keys) <= a.high));
}
