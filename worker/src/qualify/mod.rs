//! The workers' parts in `linkgauge qualify`. Each is a short process of its own, so that one which
//! hangs on a dead link can be killed at no cost to the others.

mod counters;
mod examine;
mod gpus;
mod introduce;
mod pmix;
mod resident;
mod trial;

pub use self::examine::examine;
pub use self::introduce::{Lookout, introduce};
pub use self::resident::reside;
pub use self::trial::trial;
