// With subgroups, threads leave the inner loop together and just one of them reports. Nothing
// depends on the size of a subgroup, or on which of its threads take part.

fn vote(missed: bool) -> bool {
    return subgroupAny(missed);
}

fn elect(missed: bool, thread: u32) -> bool {
    return subgroupMin(select(THREADS, thread, missed)) == thread;
}
