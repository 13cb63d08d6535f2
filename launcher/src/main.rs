//! Verified benchmarks for the paths between processes, CPUs and GPUs.

fn main() -> std::process::ExitCode {
    linkgauge::exit::conclude(linkgauge::cli::execute()).into()
}
