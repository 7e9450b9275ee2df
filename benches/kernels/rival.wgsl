// What the rival kernels share: a workgroup takes one entry over one stretch, and reads storage.
// Columns lie end to end, already as wide as the kernel wants them.

struct Operand {
    low: vec4u,
}

@group(0) @binding(2) var<storage, read> quads: array<vec4u>;
@group(0) @binding(3) var<storage, read> values: array<u32>;
// Where each input's column starts, in quads or in values.
@group(0) @binding(4) var<storage, read> entries: array<vec4u>;
// The live templates of each entry.
@group(0) @binding(5) var<storage, read_write> live: array<atomic<u32>>;

var<workgroup> shared_live: atomic<u32>;
var<workgroup> flag: u32;

// The published design: vec4 loads, all templates on each load, and an early exit.
@compute @workgroup_size(THREADS)
fn per_entry(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let starts = entries[group.x];
    if thread == 0u {
        flag = atomicLoad(&live[group.x]);
        atomicStore(&shared_live, flag);
    }
    var quad = group.y * STRETCH + thread;
    for (var done = 0u; done < STRETCH; done += THREADS * LOADS) {
        let templates = workgroupUniformLoad(&flag);
        if templates == 0u {
            break;
        }
        var failing = 0u;
        for (var load = 0u; load < LOADS; load++) {
            let operands = array(quads[starts.x + quad], quads[starts.y + quad], third_quad(starts.z + quad));
            failing |= false_templates(templates, operands, ALL);
            quad += THREADS;
        }
        if failing != 0u && (atomicAnd(&shared_live, ~failing) & failing) != 0u {
            atomicAnd(&live[group.x], ~failing);
        }
        workgroupBarrier();
        if thread == 0u {
            flag = atomicLoad(&shared_live);
        }
    }
}

// One value per load, a boolean too, and no early exit.
@compute @workgroup_size(THREADS)
fn plain(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let starts = entries[group.x];
    let templates = atomicLoad(&live[group.x]);
    var failing = 0u;
    for (var at = group.y * STRETCH + thread; at < (group.y + 1u) * STRETCH; at += THREADS) {
        let operands = array(vec4u(values[starts.x + at]), vec4u(values[starts.y + at]), third_value(starts.z + at));
        failing |= false_templates(templates, operands, vec4u(1u, 0u, 0u, 0u));
    }
    if failing != 0u {
        atomicAnd(&live[group.x], ~failing);
    }
}

fn third_quad(at: u32) -> vec4u {
    if INPUTS == 3u {
        return quads[at];
    }
    return NONE;
}

fn third_value(at: u32) -> vec4u {
    if INPUTS == 3u {
        return vec4u(values[at]);
    }
    return NONE;
}
