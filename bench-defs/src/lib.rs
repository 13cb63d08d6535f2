//! What linkgauge measures, and what each operation must leave behind. No I/O, no FFI.

pub mod atomics;
pub mod cache;
pub mod calls;
pub mod catalogue;
pub mod collectives;
pub mod groups;
pub mod limits;
pub mod local;
pub mod messages;
mod named;
pub mod numbers;
pub mod op;
pub mod pairs;
pub mod ping_pongs;
pub mod ramp;
pub mod request;
pub mod size;
pub mod transfers;

pub use catalogue::{Capability, Catalogue, Scope, Sizes, Spec, TransportSpec};
pub use op::{Op, Width};
pub use request::Request;
