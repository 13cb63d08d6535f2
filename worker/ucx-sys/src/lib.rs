//! The part of UCP that linkgauge uses, loaded at run time. It needs UCX 1.13 or later.
//!
//! `raw` mirrors `ucp.h`; the types here own its handles. None of them may leave its thread.

mod config;
mod endpoint;
mod library;
mod raw;
mod tagged;
mod worker;

pub use config::Config;
pub use endpoint::{Atomic, Endpoint};
pub use library::{Error, Ucx};
pub use tagged::{Region, Request, Sender};
pub use worker::{Address, Worker};
