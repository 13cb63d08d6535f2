//! Records, statistics, storage, comparison and rendering of linkgauge's results.

pub mod compare;
pub mod logs;
mod open;
pub mod point;
pub mod protocol;
pub mod render;
pub mod report;
pub mod setup;
pub mod stats;
pub mod store;

pub use open::{OpenError, open};
pub use point::{Key, Path, Point, Settings, Singles, Status, Unit};
pub use report::{Case, FORMAT, Record, Report};
pub use setup::{Gpu, Library, Pe, Run};
