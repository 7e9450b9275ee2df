// Takes steps of searches for guards, one to a workgroup. `engine/bulk/ranking.rs` specifies the keys.
//
// Each thread counts 128 conditions at the step's instants, in adders that are sliced by bit. The workgroup then
// draws the best key that is left of each kind, round after round.

struct Step {
    // In `instants`: the wanted ones, then the failures, and the end of those.
    wanted: u32,
    fails: u32,
    end: u32,
    // In `masks`.
    allowed: u32,
    // Both are 0 if no gain is asked for.
    weights: vec2u,
    before: u32,
    // Of a row.
    quads: u32,
}

const FLAWLESS = 64u;
const PROMISING = 5u;
const LAST = 8191u;
const NONE = vec4u(0u);

// For each instant, a bit for each condition that holds there.
@group(0) @binding(0) var<storage, read> rows: array<vec4u>;
@group(0) @binding(1) var<storage, read> steps: array<Step>;
@group(0) @binding(2) var<storage, read> instants: array<u32>;
// The conditions that are never unknown, and then those that steps allow.
@group(0) @binding(3) var<storage, read> masks: array<vec4u>;
// For each step, its flawless keys and then its promising ones. Each list is padded with 0.
@group(0) @binding(4) var<storage, read_write> shortlists: array<u32>;

var<workgroup> winners: array<atomic<u32>, FLAWLESS + PROMISING>;

// Plane `p` has bit `p` of each condition's count.
alias Planes = array<vec4u, 7>;

fn count_at(start: u32, end: u32, quads: u32, thread: u32) -> Planes {
    var planes = Planes();
    for (var index = start; index < end; index++) {
        let carry_0 = rows[instants[index] * quads + thread];
        let carry_1 = planes[0] & carry_0;
        let carry_2 = planes[1] & carry_1;
        let carry_3 = planes[2] & carry_2;
        let carry_4 = planes[3] & carry_3;
        let carry_5 = planes[4] & carry_4;
        planes = Planes(
            planes[0] ^ carry_0,
            planes[1] ^ carry_1,
            planes[2] ^ carry_2,
            planes[3] ^ carry_3,
            planes[4] ^ carry_4,
            planes[5] ^ carry_5,
            planes[6] ^ (planes[5] & carry_5),
        );
    }
    return planes;
}

fn counted(planes: Planes) -> vec4u {
    return planes[0] | planes[1] | planes[2] | planes[3] | planes[4] | planes[5] | planes[6];
}

fn count_of(planes: Planes, only: vec4u) -> u32 {
    let low = vec4(has_any(planes[0] & only), has_any(planes[1] & only), has_any(planes[2] & only), has_any(planes[3] & only));
    let high = vec3(has_any(planes[4] & only), has_any(planes[5] & only), has_any(planes[6] & only));
    return dot(vec4u(low), vec4u(1u, 2u, 4u, 8u)) + dot(vec3u(high), vec3u(16u, 32u, 64u));
}

// Those of `left` that `wanted` has, unless there are none.
fn prefer(left: vec4u, wanted: vec4u) -> vec4u {
    return select(left, left & wanted, has_any(left & wanted));
}

fn best_flawless(left: vec4u, wanted: Planes, always_known: vec4u, thread: u32) -> u32 {
    if !has_any(left) {
        return 0u;
    }
    let high = prefer(prefer(prefer(prefer(left, wanted[6]), wanted[5]), wanted[4]), wanted[3]);
    let best = prefer(prefer(prefer(prefer(high, wanted[2]), wanted[1]), wanted[0]), always_known);
    let position = first_one(best);
    let is_always_known = u32(has_any(best & always_known));
    return (count_of(wanted, only_bit(position)) << 14u) | (is_always_known << 13u) | (LAST - 128u * thread - position);
}

fn logarithm(number: u32) -> u32 {
    let exponent = firstLeadingBit(number);
    let fraction = ((number << (31u - exponent)) >> 15u) & 0xffffu;
    let bulge = (fraction * (0x10000u - fraction)) >> 16u;
    return (exponent << 16u) + fraction + ((bulge * 22676u) >> 16u);
}

fn gain(step: Step, id: u32, wanted: u32, fails: u32) -> u32 {
    let of_wanted = logarithm(wanted * step.weights.x);
    let information = max(logarithm(wanted * step.weights.x + fails * step.weights.y), of_wanted) - of_wanted;
    let gained = max(step.before, information) - information;
    let merit = min((wanted * gained) >> 8u, 0xffffffffu >> 13u);
    let is_better = wanted * (step.end - step.fails) > fails * (step.fails - step.wanted);
    return select(0u, (merit << 13u) | (LAST - id), is_better);
}

// A thread's five best gains, falling.
struct Gains {
    best: vec4u,
    fifth: u32,
}

fn best_gains(step: Step, flawed: vec4u, wanted: Planes, fails: Planes, thread: u32) -> Gains {
    var gains = Gains();
    var left = flawed;
    while has_any(left) {
        let position = first_one(left);
        let only = only_bit(position);
        left ^= only;
        let key = gain(step, 128u * thread + position, count_of(wanted, only), count_of(fails, only));
        let displaced = min(vec4u(0xffffffffu, gains.best.xyz), vec4u(key));
        gains = Gains(max(gains.best, displaced), max(gains.fifth, min(gains.best.w, key)));
    }
    return gains;
}

// The workgroup's highest key. A subgroup's threads first agree on theirs, so that only one of them writes.
fn draw(place: u32, key: u32) -> u32 {
    if key == highest_in_subgroup(key) && key != 0u {
        atomicMax(&winners[place], key);
    }
    return workgroupUniformLoad(&winners[place]);
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let step = steps[group.x];
    var wanted = Planes();
    var flawless = NONE;
    var always_known = NONE;
    var gains = Gains();
    if thread < step.quads && has_any(masks[step.allowed + thread]) {
        wanted = count_at(step.wanted + OVERLOOKED, step.fails, step.quads, thread);
        let fails = count_at(step.fails, step.end, step.quads, thread);
        let useful = masks[step.allowed + thread] & counted(wanted);
        flawless = useful & ~counted(fails);
        always_known = masks[thread];
        if step.weights.x != 0u {
            gains = best_gains(step, useful & counted(fails), wanted, fails, thread);
        }
    }

    let out = group.x * (FLAWLESS + PROMISING);
    var key = best_flawless(flawless, wanted, always_known, thread);
    for (var place = 0u; place < FLAWLESS; place++) {
        let winner = draw(place, key);
        if winner == 0u {
            break;
        }
        if key == winner {
            shortlists[out + place] = key;
            flawless ^= only_bit((LAST - (key & LAST)) & 127u);
            key = best_flawless(flawless, wanted, always_known, thread);
        }
    }
    for (var place = FLAWLESS; place < FLAWLESS + PROMISING; place++) {
        let winner = draw(place, gains.best.x);
        if winner == 0u {
            break;
        }
        if gains.best.x == winner {
            shortlists[out + place] = winner;
            gains = Gains(vec4u(gains.best.yzw, gains.fifth), 0u);
        }
    }
}
