// Answers a worksheet's queries. A thread takes one query, or one cell of a table, over the whole stretch.

struct Query {
    // Its cells are numbered on from this one, and its answers start at this word.
    first_cell: u32,
    answer: u32,
    // With IS_TABLE, if it is one.
    question: u32,
    most_runs: u32,
    // Three lists in `operands`, which follow each other, and the end of the last.
    among: u32,
    news: u32,
    marks: u32,
    end: u32,
}

const FRESH = 0u;
const OCCASIONS = 1u;
const VARIATION = 2u;
const IS_TABLE = 4u;

// The recipes of `sets.wgsl`, for the column that a set of changes is of.
@group(0) @binding(3) var<storage, read> recipes: array<vec4u>;
@group(0) @binding(4) var<storage, read> sets: array<vec4u>;
@group(0) @binding(5) var<storage, read> queries: array<Query>;
@group(0) @binding(6) var<storage, read> operands: array<u32>;
@group(0) @binding(7) var<storage, read_write> answers: array<u32>;
// Not 0 once a driver has cut a thread's loops short.
@group(0) @binding(8) var<storage, read_write> cut_short: atomic<u32>;

// Whether there has been news since the latest instant.
var<private> carry: u32;

fn query_of(cell: u32) -> Query {
    var low = 0u;
    var high = job.size;
    while high - low > 1u {
        let middle = (low + high) / 2u;
        if queries[middle].first_cell <= cell {
            low = middle;
        } else {
            high = middle;
        }
    }
    return queries[low];
}

fn quad_of(operand: u32, quad: u32) -> vec4u {
    return sets[operands[operand] * (job.words / 4u) + quad];
}

fn in_all(list: vec2u, quad: u32) -> vec4u {
    var instants = bits_before(quad, job.len);
    for (var operand = list.x; operand < list.y; operand++) {
        instants &= quad_of(operand, quad);
    }
    return instants;
}

fn in_any(list: vec2u, quad: u32) -> vec4u {
    var instants = NONE;
    for (var operand = list.x; operand < list.y; operand++) {
        instants |= quad_of(operand, quad);
    }
    return instants;
}

// News in a gap carries through the gap's ones, into the next instant.
fn occasions_of_word(instants: u32, news: u32) -> u32 {
    let partial = ~instants + (news & ~instants);
    let sum = partial + carry;
    carry = u32(partial < ~instants) | u32(sum < partial);
    return (sum | news) & instants;
}

fn occasions(instants: vec4u, news: vec4u) -> vec4u {
    let first = occasions_of_word(instants.x, news.x);
    let second = occasions_of_word(instants.y, news.y);
    let third = occasions_of_word(instants.z, news.z);
    return vec4u(first, second, third, occasions_of_word(instants.w, news.w));
}

fn count(question: u32, among: vec2u, news: vec2u, marks: vec2u, answer: u32) {
    var totals = vec2u(0u);
    for (var quad = 0u; quad < job.words / 4u; quad++) {
        let instants = in_all(among, quad);
        var hits = in_any(news, quad);
        hits = select(hits & instants, occasions(instants, hits), question == OCCASIONS);
        totals += vec2u(count_ones(instants), count_ones(hits));
        if has_any(hits) {
            for (var mark = marks.x; mark < marks.y; mark++) {
                answers[answer + 2u + mark - marks.x] += count_ones(hits & quad_of(mark, quad));
            }
        }
    }
    answers[answer] = totals.x;
    answers[answer + 1u] = totals.y;
}

// Only the first instant, and those after a change, need a look.
fn vary(among: vec2u, changes: u32, most_runs: u32, answer: u32) {
    let place = place_at(recipes[operands[changes]].y);
    var runs = 0u;
    var first = 0u;
    var latest = 0u;
    carry = 1u;
    for (var quad = 0u; quad < job.words / 4u && runs < most_runs; quad++) {
        var open = occasions(in_all(among, quad) & load_known_bits(place, quad), quad_of(changes, quad));
        while has_any(open) && runs < most_runs {
            let position = first_one(open);
            open ^= only_bit(position);
            let value = operand_at(place, 128u * quad + position);
            let hash = value.low.x ^ (value.high.x * 0x9e3779b9u);
            first = select(first, hash, runs == 0u);
            runs += u32(runs == 0u || hash != latest);
            latest = hash;
        }
    }
    answers[answer] = runs;
    answers[answer + 1u] = first;
    answers[answer + 2u] = latest;
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let index = workgroup_number(group, groups) * THREADS + thread;
    if index >= job.count {
        return;
    }
    let query = query_of(index);
    let cell = index - query.first_cell;
    var among = vec2u(query.among, query.news);
    var news = vec2u(query.news, query.marks);
    if (query.question & IS_TABLE) != 0u {
        let width = query.marks - query.news;
        among = query.among + cell / width + vec2u(0u, 1u);
        news = query.news + cell % width + vec2u(0u, 1u);
    }
    let question = query.question & ~IS_TABLE;
    if question == VARIATION {
        vary(among, news.x, query.most_runs, query.answer + 3u * cell);
    } else {
        count(question, among, news, vec2u(query.marks, query.end), query.answer + 2u * cell);
    }
    if !loops_still_run(job.two) {
        atomicStore(&cut_short, 1u);
    }
}
