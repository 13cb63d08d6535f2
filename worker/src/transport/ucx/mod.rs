//! One-sided operations through UCP.

mod drawbacks;
mod lanes;
mod messages;
mod rma;
mod room;
mod settings;

pub use self::rma::UcxProvider;
