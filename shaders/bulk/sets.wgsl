// Makes the sets that need no formula: where a column is known, has a level or changes, and where a set flips.
// Flips take a second dispatch, as they read other sets.

struct Recipe {
    kind: u32,
    column: u32,
    // For a level, its value. For flips, their set. For a given set, where its words start.
    operand: u32,
    // For changes and flips, whether the first instant is one.
    has_first: u32,
}

const KNOWN = 0u;
const LEVEL = 1u;
const CHANGES = 2u;
const FLIPS = 3u;
// The host has evaluated a formula that has no kernel.
const GIVEN = 4u;
const FAILURES = 5u;

@group(0) @binding(3) var<storage, read> recipes: array<Recipe>;
@group(0) @binding(4) var<storage, read_write> sets: array<u32>;
@group(0) @binding(5) var<storage, read> given: array<u32>;

fn changes(place: Place, slab: Slab, thread: u32) -> u32 {
    var nibbles = 0u;
    for (var lap = 0u; lap < 8u && 4u * quad_in_lap(slab, lap, thread) < job.len; lap++) {
        let quad = quad_in_lap(slab, lap, thread);
        let now = operand_of_quad(place, quad);
        // The first quad has none before it, and its first instant is settled later.
        let before = operand_of_quad(place, max(quad, 1u) - 1u);
        let low = now.low ^ vec4u(before.low.w, now.low.xyz);
        let high = now.high ^ vec4u(before.high.w, now.high.xyz);
        nibbles |= nibble_of(low | high) << (4u * lap);
    }
    return exchange(nibbles, thread);
}

fn flips(start: u32, word: u32) -> u32 {
    let own = sets[start + word];
    return own ^ ((own << 1u) | (sets[start + max(word, 1u) - 1u] >> 31u));
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let slab = slab_of(group, groups);
    if slab.number >= job.count {
        return;
    }
    let recipe = recipes[slab.number];
    if recipe.kind == FAILURES || (recipe.kind == FLIPS) != (job.makes_flips != 0u) {
        return;
    }
    let place = place_at(recipe.column);
    var instants = 0u;
    if recipe.kind == CHANGES {
        instants = changes(place, slab, thread);
    }
    let word = slab.first_word + thread;
    if 32u * word >= job.len {
        return;
    }
    if recipe.kind == KNOWN {
        instants = known_word(place, word);
    } else if recipe.kind == LEVEL {
        let values = lane_of(page[place.low + (word >> 2u)], word);
        instants = known_word(place, word) & select(~values, values, recipe.operand != 0u);
    } else if recipe.kind == GIVEN {
        instants = given[recipe.operand + word];
    } else if recipe.kind == FLIPS {
        instants = flips(recipe.operand * job.words, word);
    }
    if word == 0u && (recipe.kind == CHANGES || recipe.kind == FLIPS) {
        instants = (instants & ~1u) | recipe.has_first;
    }
    sets[slab.number * job.words + word] = instants & within_stretch(word);
}
