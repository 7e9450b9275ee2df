// With subgroups, threads look into a miss together, and just one of them reports it. Nothing
// depends on the size of a subgroup, or on which of its threads take part.

fn vote(missed: bool) -> bool {
    return subgroupAny(missed);
}

fn elect(ticket: u32) -> u32 {
    return subgroupMin(ticket);
}
