//! The harness of the end-to-end tests in `e2e/` and `gpu/`, and of the benchmarks in `bench/`.
//! They run the real programs on real MPIs.
//!
//! ```no_run
//! use linkgauge_tests::{Execute, linkgauge};
//!
//! let report = linkgauge("run atomic-bw -e 64 --format json").finish().exits(0).json();
//! assert_eq!(report["complete"], true);
//! ```

mod cores;
mod delay;
mod guest;
mod headers;
mod hosts;
mod mpi;
mod needs;
mod process;
mod programs;
mod proxy;
mod ratios;
mod records;
mod slurm;
mod sysfs;
mod yardstick;

pub use cores::{Cores, share_cores};
pub use guest::Guest;
pub use headers::{Claims, has_header, need_wheel};
pub use hosts::Hosts;
pub use mpi::Mpi;
pub use needs::{need_gpu, need_program, need_root, skip, skip_anywhere};
pub use process::{Execute, Finished, Running, wait_until};
pub use programs::{
    c_library, command, launcher_path, linkgauge, outside_worker, repository, worker_path,
};
pub use proxy::{HEAP_ON_THE_HOST, library_path, proxy_variables};
pub use ratios::{Ratios, bench_argument, median};
pub use records::{matching, points_of, value, wire_rate};
pub use slurm::Slurm;
pub use sysfs::Sysfs;
pub use yardstick::Yardstick;
