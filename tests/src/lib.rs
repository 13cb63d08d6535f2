//! The harness of the end-to-end tests in `e2e/`, which run the real programs on real MPIs.
//!
//! ```no_run
//! use linkgauge_tests::{Execute, linkgauge};
//!
//! let report = linkgauge("run atomic-bw -e 64 --format json").finish().exits(0).json();
//! assert_eq!(report["complete"], true);
//! ```

mod cores;
mod delay;
mod hosts;
mod mpi;
mod needs;
mod process;
mod programs;
mod slurm;

pub use cores::{Cores, share_cores};
pub use hosts::Hosts;
pub use mpi::Mpi;
pub use needs::{need_program, need_root, skip};
pub use process::{Execute, Finished, Running, wait_until};
pub use programs::{command, launcher_path, linkgauge, repository, worker_path};
pub use slurm::Slurm;
