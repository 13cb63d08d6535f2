//! What linkgauge measures, and what each operation must leave behind. No I/O, no FFI.

pub mod atomics;
pub mod cache;
pub mod catalogue;
pub mod limits;
pub mod local;
pub mod op;
pub mod pairs;
pub mod ramp;
pub mod request;
pub mod size;
pub mod transfers;

pub use catalogue::{Benchmark, Suite, Transport};
pub use op::{Op, Width};
pub use request::Request;
