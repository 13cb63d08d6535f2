//! Where another transport is likely to serve better than UCX.

use bench_defs::request::{Pairs, Traffic};
use bench_defs::{Capability, Op};

use crate::session::Session;
use crate::transport::api::Transport;

const WRONG_ON_SHARED_MEMORY: [Op; 3] = [Op::FetchAnd, Op::FetchOr, Op::FetchXor];

/// `transport` is connected to the next PE.
pub fn find(session: &Session, transport: &dyn Transport) -> Option<String> {
    wrong_atomics(session).or_else(|| misses_the_fabric(session, transport))
}

fn wrong_atomics(session: &Session) -> Option<String> {
    let ucx = ucx_sys::Ucx::load().ok().filter(|ucx| ucx.release == (1, 13))?;
    let request = &session.request;
    let is_asked = WRONG_ON_SHARED_MEMORY.iter().any(|op| request.ops.contains(op));
    let within_a_host = match (request.pairs, request.traffic) {
        (Pairs::First, Traffic::Alone) => session.placement(1).host == 0,
        _ => session.on_this_host().count() > 1,
    };
    (session.needs(Capability::Atomics) && is_asked && within_a_host).then(|| {
        format!(
            "Debian's UCX {} gets fetch_and, fetch_or and fetch_xor wrong between PEs of one host",
            ucx.version
        )
    })
}

/// As on Slingshot, EFA and Omni-Path, or with a UCX that was built without verbs.
fn misses_the_fabric(session: &Session, transport: &dyn Transport) -> Option<String> {
    let is_steered =
        ["UCX_TLS", "UCX_NET_DEVICES"].iter().any(|name| std::env::var_os(name).is_some());
    let lanes = transport.path(Capability::Rma).route.lanes;
    let only_tcp = !lanes.is_empty() && lanes.iter().all(|lane| lane.starts_with("tcp/"));
    let all_have_rdma = session.placements.iter().all(|place| place.has_rdma());
    (only_tcp && all_have_rdma && !is_steered)
        .then(|| "it would use TCP between hosts that have an active RDMA port".into())
}
