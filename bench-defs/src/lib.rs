//! What linkgauge measures, and what each operation must leave behind. No I/O, no FFI.

pub mod catalogue;
pub mod op;
pub mod request;
pub mod size;

pub use catalogue::{Benchmark, Suite, Transport};
pub use op::{Op, Width};
pub use request::Request;
