//! Work outside MPI, in trials that can be given up one by one.
//!
//! ```text
//! coordinator ─┬─ agent ── worker ─┐ a socket, and the
//!              ├─ agent ── worker ─┘ transport under test
//!              └─ agent
//! ```
//!
//! An MPI job cannot lose a rank or take back a call that hangs. A trial has workers of its own, which
//! their agents kill at its deadline.

pub mod agent;
mod messages;
mod resident;
mod roster;
pub mod round;
mod workers;

pub use self::messages::{Part, Seat};
pub use self::resident::Resident;
pub use self::roster::Roster;
