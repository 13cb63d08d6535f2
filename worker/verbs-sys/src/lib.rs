//! The part of libibverbs that linkgauge uses, loaded at run time. It needs rdma-core 34 or later.
//!
//! `raw` mirrors `verbs.h`; the types here own its handles. None of them may leave its thread.

mod completion;
mod device;
mod library;
mod queue_pair;
mod raw;
mod region;
mod request;

pub use completion::CompletionQueue;
pub use device::{Device, Gid, Limits, Port};
pub use library::{Error, Verbs};
pub use queue_pair::{GlobalRoute, Peer, QueuePair};
pub use region::Region;
pub use request::{Local, Remote, Request};
