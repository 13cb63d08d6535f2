//! Runs a request: lists its points once, opens the transport, and takes the PEs through them.

mod balance;
mod cautions;
mod method;
mod plan;
mod shared_link;
mod solo;
mod step;
mod survey;
mod sweep;

pub use self::plan::run;
