// A design under random tests. Each thread runs 32, one in each bit of its words.

struct Batch {
    seed: u32,
    first_thread: u32,
    threads: u32,
}

@group(0) @binding(0) var<storage, read> batch: Batch;
// For each bit of the inputs, ROW_WORDS words of its values in the dump.
@group(0) @binding(1) var<storage, read> rows: array<u32>;
// Slot by slot, so that neighbouring threads touch neighbouring words.
@group(0) @binding(2) var<storage, read_write> state: array<u32>;
// For each check, the opposite of its earliest cycle, thread and bit. 0 is no hit.
@group(0) @binding(3) var<storage, read_write> hits: array<atomic<u32>>;

fn stir(word: u32) -> u32 {
    let first = (word ^ (word >> 16u)) * 0x7feb352du;
    let second = (first ^ (first >> 15u)) * 0x846ca68bu;
    return second ^ (second >> 16u);
}

fn cycle_key(thread: u32, cycle: u32) -> u32 {
    return stir(stir(batch.seed ^ stir(batch.first_thread + thread)) + cycle);
}

fn random_word(key: u32, slot: u32) -> u32 {
    return stir(key + (slot * 0x9e3779b9u));
}

fn row_word(thread: u32, cycle: u32) -> u32 {
    return (stir(batch.seed ^ cycle) + batch.first_thread + thread) % ROW_WORDS;
}

fn report(check: u32, word: u32, thread: u32, cycle: u32) {
    if word != 0u {
        let code = ~((cycle << 20u) | (thread << 5u) | countTrailingZeros(word));
        if code > atomicLoad(&hits[check]) {
            atomicMax(&hits[check], code);
        }
    }
}
