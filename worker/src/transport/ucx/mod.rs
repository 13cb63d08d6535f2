//! One-sided operations through UCP.

mod lanes;
mod rma;
mod room;
mod settings;

pub use self::rma::UcxProvider;
