// Tries every binding of a formula on the sample. A thread takes one choice for each of three variables, with
// 128 choices for a flag at once: the formula's four lanes give the flag each of its values, and a failure
// rules out all the choices that have that value at that instant.
//
// The first dispatch *probes*: it tests each choice of the flag at a few of its own instants, which refutes
// nearly all. The second takes the threads that are left through the whole sample. A choice is dropped only
// for a failure, so a thread that runs out of steps only leaves more survivors.
//
// A formula with fewer variables has some of one choice, and one with no flag has a flag that is always 0.

struct Task {
    // For each variable, and then for the flag: how many choices it has,
    choices: vec4u,
    // and where its sets of open instants start in `tables`. The flag has one more, of all instants.
    open: vec4u,
    // In `tables`: the width of each choice,
    widths: vec4u,
    // and the pairs that go together, of variables 0 and 1, 0 and 2, and 1 and 2.
    pairs: vec4u,
    // In `flags`: those that go with each choice of each variable, and those that have each value at each instant.
    rows: vec4u,
    // Of a set of instants, and of a row of `flags`.
    words: u32,
    quads: u32,
    // That the flag can have.
    values: u32,
    two: u32,
    // The threads of this dispatch. If it does not probe, they are positions among the suspects.
    first: u32,
    count: u32,
    probes: u32,
}

// A thread's number, and the choices of the flag that it has left.
const RECORD = 5u;
// The tests of one choice of the flag, in probing.
const PROBES = 6u;

@group(0) @binding(2) var<uniform> task: Task;
// It starts with where each input's columns are, which is a column for each choice of its variable.
@group(0) @binding(3) var<storage, read> tables: array<u32>;
@group(0) @binding(4) var<storage, read> flags: array<vec4u>;
@group(0) @binding(5) var<storage, read> suspects: array<u32>;
@group(0) @binding(6) var<storage, read_write> survivors: array<u32>;
@group(0) @binding(7) var<storage, read_write> survivor_count: atomic<u32>;

// The choice for each variable, and the quad of the flag's.
fn choices_of(number: u32) -> vec4u {
    let above_2 = number / task.choices.z;
    let above_1 = above_2 / task.choices.y;
    return vec4u(above_1 % task.choices.x, above_2 % task.choices.y, number % task.choices.z, above_1 / task.choices.x);
}

fn go_together(start: u32, first: u32, second: u32, choices: u32) -> bool {
    let row = 2u * ((choices + 63u) / 64u);
    return ((tables[start + first * row + (second >> 5u)] >> (second & 31u)) & 1u) != 0u;
}

fn allowed_flags(chosen: vec4u) -> vec4u {
    if !go_together(task.pairs.x, chosen.x, chosen.y, task.choices.y)
        || !go_together(task.pairs.y, chosen.x, chosen.z, task.choices.z)
        || !go_together(task.pairs.z, chosen.y, chosen.z, task.choices.z) {
        return NONE;
    }
    let rows = task.rows.xyz + chosen.xyz * task.quads + chosen.w;
    return flags[rows.x] & flags[rows.y] & flags[rows.z];
}

fn refuted_at(instant: u32, quad: u32) -> vec4u {
    let fails = ~nibble_of(formula_at(instant)) & ((1u << task.values) - 1u);
    let first = task.rows.w + instant * task.values * task.quads + quad;
    var refuted = NONE;
    for (var left = fails; left != 0u; left &= left - 1u) {
        refuted |= flags[first + firstTrailingBit(left) * task.quads];
    }
    return refuted;
}

fn sift(chosen: vec4u, allowed: vec4u) -> vec4u {
    find_columns(chosen);
    let open = task.open.xyz + chosen.xyz * task.words;
    var alive = allowed;
    // The choices that are yet to have their turn, and the one that has it now. Without probes, all have one turn.
    var waiting = select(NONE, alive, task.probes != 0u);
    var turn = select(alive, NONE, task.probes != 0u);
    var turn_open = task.open.w + task.choices.w * task.words;
    var words_left = task.words;
    var tests_left = MOST_STEPS;
    // Each turn goes on round the sample from where the last one ended, so that it meets other instants.
    var word = task.words - 1u;
    var instants = 0u;
    for (var step = 0u; step < MOST_STEPS; step++) {
        if !has_any(alive & turn) || tests_left == 0u || (instants == 0u && words_left == 0u) {
            waiting &= alive;
            if !has_any(waiting) {
                break;
            }
            let position = first_one(waiting);
            turn = only_bit(position);
            waiting ^= turn;
            turn_open = task.open.w + (128u * chosen.w + position) * task.words;
            words_left = task.words;
            tests_left = PROBES;
            instants = 0u;
        }
        if instants == 0u {
            word = select(word + 1u, 0u, word + 1u == task.words);
            words_left--;
            instants = tables[open.x + word] & tables[open.y + word] & tables[open.z + word] & tables[turn_open + word];
        }
        if instants != 0u {
            alive &= ~refuted_at(32u * word + firstTrailingBit(instants) + OVERLOOKED, chosen.w);
            instants &= instants - 1u;
            tests_left--;
        }
    }
    return select(allowed, alive, loops_still_run(task.two));
}

// The threads of a subgroup take their room in the list together.
fn append(number: u32, alive: vec4u) {
    let survives = has_any(alive);
    if any_in_subgroup(survives) {
        let rank = sum_below_in_subgroup(u32(survives));
        let total = sum_in_subgroup(u32(survives));
        var first = 0u;
        if survives && rank == 0u {
            first = atomicAdd(&survivor_count, total);
        }
        let at = RECORD * (highest_in_subgroup(first) + rank);
        if survives {
            survivors[at] = number;
            survivors[at + 1u] = alive.x;
            survivors[at + 2u] = alive.y;
            survivors[at + 3u] = alive.z;
            survivors[at + 4u] = alive.w;
        }
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    var number = task.first + id.x;
    var alive = NONE;
    if id.x < task.count {
        if task.probes != 0u {
            alive = allowed_flags(choices_of(number));
        } else {
            let at = RECORD * number;
            number = suspects[at];
            alive = vec4u(suspects[at + 1u], suspects[at + 2u], suspects[at + 3u], suspects[at + 4u]);
        }
    }
    if has_any(alive) {
        alive = sift(choices_of(number), alive);
    }
    append(number, alive);
}
