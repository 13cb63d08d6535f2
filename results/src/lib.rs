//! Records, statistics, storage, comparison and rendering of linkgauge's results.

pub mod analysis;
pub mod axes;
pub mod compare;
mod finding;
mod group;
pub mod health;
pub mod history;
mod host_names;
mod host_setup;
pub mod logs;
mod multi_pair;
mod open;
pub mod point;
pub mod protocol;
pub mod qualification;
pub mod qualify;
pub mod render;
pub mod report;
mod route;
mod scale;
pub mod secrets;
pub mod setup;
pub mod stats;
pub mod store;
pub mod text;

pub use finding::{Evidence, Finding, FindingKind};
pub use group::group_by;
pub use host_names::HostNames;
pub use open::{OpenError, open};
pub use point::{Flow, Key, Path, Point, Settings, Singles, Status, Unit};
pub use report::{Case, FORMAT, Record, Report};
pub use route::{DeviceShare, Route};
pub use setup::{Gpu, Library, Pe, Run};
