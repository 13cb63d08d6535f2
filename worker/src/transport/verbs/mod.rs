//! Reliable connections on libibverbs, for InfiniBand and RoCE.
//!
//! `ports`, `address` and `connection` set up queue pairs, and know nothing of what is sent over
//! them. `sender` keeps their send queues full. `rma` makes one-sided operations of that.
//! `channel` does the same for sends and receives, and `messages` gives them peers and tags.

mod address;
mod channel;
mod connection;
mod memory;
mod messages;
mod open;
mod ports;
mod rma;
mod sender;
mod settings;

pub use self::open::VerbsProvider;
