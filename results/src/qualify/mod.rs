//! What `linkgauge qualify` measures next, and what it makes of that.
//!
//! Nothing here does I/O: the launcher implements [`Cluster`] with real hosts, and the tests with
//! made-up ones. One [`pass()`] compares the set-ups, measures the GPUs, surveys each rail, and reads
//! the error counters. A [`Tally`] turns one or more passes into the verdict.

mod bottleneck;
mod cards;
mod cluster;
mod confirm;
mod counters;
mod cuts;
mod gpus;
mod judged;
mod lapses;
mod ledger;
mod links;
mod pass;
mod rails;
mod screen;
mod standard;
mod summary;
mod survey;
mod tally;
mod words;

pub use self::cluster::{
    Cluster, Direction, Fault, FaultKind, GpuWork, Host, PUT_BYTES, Rail, Reading,
};
pub use self::judged::Judged;
pub use self::pass::{Wishes, pass};
pub use self::standard::Expectations;
pub use self::tally::Tally;
