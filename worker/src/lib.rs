//! One processing element (PE) of a linkgauge job, as a library.
//!
//! A program that hands a [`Registry`] to [`main`] is a worker, and `linkgauge run --worker PATH`
//! runs it. `examples/strided-put.rs` is a whole one.
//!
//! - A [`Benchmark`] declares a [`Spec`] and lists its points as [`Config`]s. Each makes a
//!   [`Fixture`], which resets, runs and verifies one [`Batch`] at a time through its [`Context`].
//!   Warm-up, sampling, paths, statistics and output are linkgauge's.
//! - A [`Provider`] opens a [`Transport`]. For one that a CPU drives, implement [`HostRma`] and wrap
//!   it in a [`HostTransport`], which has the timed loops.

#![warn(missing_docs)]

mod benchmark;
mod benchmarks;
mod comm;
mod contact;
mod context;
mod doctor;
mod engine;
mod entry;
mod gpu;
mod heartbeat;
mod idle;
mod inventory;
mod last_words;
mod launcher;
mod layout;
mod local;
mod memory;
mod operations;
mod pair_set;
mod path;
mod qualify;
mod registry;
mod runner;
mod scratch;
mod session;
mod setup;
mod skip;
mod transport;

pub use anyhow::{Error, Result};
/// Declarations, the user's request, and the models of what operations leave behind.
pub use bench_defs as defs;
pub use bench_defs::catalogue::{Capability, Param, ParamKind, Scope, Sizes, Spec, TransportSpec};
pub use results::{Library, Path, Point};

pub use self::benchmark::{Benchmark, Check, Config};
pub use self::comm::Comm;
pub use self::context::Context;
pub use self::engine::{Batch, Fixture, Pass, Timing, Work};
pub use self::entry::main;
pub use self::memory::{Buffer, HostBuffer};
pub use self::operations::Operations;
pub use self::registry::Registry;
pub use self::session::Session;
pub use self::skip::Skip;
pub use self::transport::api::{
    Atomics, Collectives, IssueMode, KnownPath, Messages, Rma, Signals, Transport,
};
pub use self::transport::host::{HostRma, HostTransport, Slot, Word};
pub use self::transport::provider::{PathList, Provider};
