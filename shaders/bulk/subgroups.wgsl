// Nothing depends on the size of a subgroup, or on which of its threads take part.

fn any_in_subgroup(own: bool) -> bool {
    return subgroupAny(own);
}

fn highest_in_subgroup(own: u32) -> u32 {
    return subgroupMax(own);
}

fn sum_in_subgroup(own: u32) -> u32 {
    return subgroupAdd(own);
}

fn sum_below_in_subgroup(own: u32) -> u32 {
    return subgroupExclusiveAdd(own);
}
