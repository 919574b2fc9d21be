//! The `dewarctl` command.

fn main() -> std::process::ExitCode {
    dewar_ctl::main()
}
