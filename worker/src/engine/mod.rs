//! Turns a benchmark's reset, run and verify into a verified measurement.

pub mod clock;
mod fixture;
mod lockstep;
mod measurement;
mod participants;
mod sampler;

pub use self::fixture::{Batch, Fixture, Pass, Timing, Work};
pub use self::lockstep::measure;
pub use self::measurement::Measurement;
pub use self::participants::{Carrier, Participants};
pub use self::sampler::{MAX_SINGLES, Pacing};

#[cfg(test)]
mod tests;
