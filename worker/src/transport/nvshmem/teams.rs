//! Which of NVSHMEM's teams makes a group's calls, and which calls it cannot make.

use bench_defs::calls::Calls;
use bench_defs::collectives::Collective;
use bench_defs::request::Groups;
use nvshmem_sys::{NVSHMEM_TEAM_WORLD, NVSHMEMX_TEAM_NODE, NVSHMEMX_TEAM_SAME_MYPE_NODE};

/// These exist from the start. No other can be made while PEs share a GPU.
pub fn of(groups: Groups) -> i32 {
    match groups {
        Groups::All => NVSHMEM_TEAM_WORLD,
        Groups::Host => NVSHMEMX_TEAM_NODE,
        Groups::Rail => NVSHMEMX_TEAM_SAME_MYPE_NODE,
    }
}

/// The same on every member.
pub fn unsupported_reason(calls: &Calls) -> Option<String> {
    let Calls { collective, dtype, input, size, .. } = *calls;
    if input.is_none() && collective.has_blocks() {
        return Some(format!("NVSHMEM has no {collective} in place"));
    }
    // Its kernels keep offsets in an `int`.
    let is_too_many =
        collective != Collective::Broadcast && i32::try_from(size / dtype.bytes()).is_err();
    is_too_many
        .then(|| format!("NVSHMEM's {collective} cannot count 2^31 elements; use a wider --dtype"))
}
