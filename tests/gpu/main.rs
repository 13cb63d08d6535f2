//! The tests that need a GPU. Without one, each is skipped with the reason.
//!
//! With `LINKGAUGE` set they need neither cargo nor the repository, so that the program can be taken
//! to a GPU host. What they compile there is embedded.
//!
//! Jobs that start NVSHMEM must not run side by side: it gives their shared memory the same name.

mod checks;
mod edited;
mod gdrcopy;
mod latency;
mod memory;
mod nccl;
mod prefetch;
mod proxy;
mod runs;
mod start;
mod state;
mod teams;
mod toolchain;
mod transports;
mod verification;
