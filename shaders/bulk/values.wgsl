// Values of columns, as formulas take them.

struct Operand {
    low: vec4u,
    high: vec4u,
    flags: u32,
}

fn operand_of_quad(place: Place, quad: u32) -> Operand {
    let low = load_low(place, quad);
    return Operand(low, load_high(place, quad, low), place.format & IS_SIGNED);
}

fn lane_of(words: vec4u, lane: u32) -> u32 {
    let pair = select(words.xy, words.zw, (lane & 2u) != 0u);
    return select(pair.x, pair.y, (lane & 1u) != 0u);
}

// The value at one instant, in all four lanes.
fn operand_at(place: Place, instant: u32) -> Operand {
    let quad = operand_of_quad(place, instant >> 2u);
    return Operand(vec4u(lane_of(quad.low, instant)), vec4u(lane_of(quad.high, instant)), quad.flags);
}

// A bit for each lane that is not 0.
fn nibble_of(lanes: vec4u) -> u32 {
    let bits = select(NONE, vec4u(1u, 2u, 4u, 8u), lanes != NONE);
    return bits.x | bits.y | bits.z | bits.w;
}

// Which of 32 instants a column is known at.
fn known_word(place: Place, word: u32) -> u32 {
    return lane_of(load_known_bits(place, word >> 2u), word);
}
