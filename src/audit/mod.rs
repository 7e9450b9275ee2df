//! Finds the faults and costs of a kernel that a software adapter hides.
