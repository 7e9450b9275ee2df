//! The `mangrove` command.

fn main() -> std::process::ExitCode {
    mangrove::run_command_line()
}
