//! The `mangrove` command.

/// The learners and the prover make millions of small allocations on all threads, where the system's is slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    mangrove::run_command_line()
}
