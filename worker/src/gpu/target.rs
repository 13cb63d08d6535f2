//! What to compile for when no PE has chosen a GPU.

use kernels::Target;

use super::device::devices;
use super::tools::target;

/// The first GPU's. A login node has none, but has the libraries that its jobs will use.
pub fn usual_target() -> Target {
    let first = devices().ok().and_then(|all| target(&all[0]).ok());
    first.unwrap_or(Target { arch: 90, driver: (13, u32::MAX) })
}
