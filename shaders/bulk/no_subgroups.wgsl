// Without subgroups, each thread is one of its own.

fn any_in_subgroup(own: bool) -> bool {
    return own;
}

fn highest_in_subgroup(own: u32) -> u32 {
    return own;
}

fn sum_in_subgroup(own: u32) -> u32 {
    return own;
}

fn sum_below_in_subgroup(own: u32) -> u32 {
    return 0u;
}
