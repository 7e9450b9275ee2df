// What integers of several words are built from, four instants at a time.

fn pick(choice: vec4u, chosen: vec4u, otherwise: vec4u) -> vec4u {
    return select(otherwise, chosen, choice != NONE);
}

fn less_signed(a: vec4u, b: vec4u) -> vec4u {
    return mask(bitcast<vec4i>(a) < bitcast<vec4i>(b));
}

// The high word of a product, from halves whose products cannot overflow.
fn multiply_high(a: vec4u, b: vec4u) -> vec4u {
    let shift = vec4u(16u);
    let low = vec4u(0xffffu);
    let first = (a >> shift) * (b & low) + (((a & low) * (b & low)) >> shift);
    let second = (a & low) * (b >> shift) + (first & low);
    return (a >> shift) * (b >> shift) + (first >> shift) + (second >> shift);
}
