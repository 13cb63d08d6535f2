//! Finds out which path each flow of a stage takes: from the library where it says, and otherwise
//! by counting this host's packets around a probe.

use std::collections::HashSet;
use std::time::Instant;

use anyhow::Result;
use bench_defs::atomics::{Atomics, Layout};
use bench_defs::catalogue::Family;
use bench_defs::pairs::Pair;
use bench_defs::request::Memory;
use bench_defs::{Benchmark, Op, Width};
use results::Path;

use super::counters::{Counter, Packets};
use super::layout::SCRATCH_HALF;
use super::stage::Stage;
use super::transfer;
use super::trial::scratch_transfers;
use crate::idle::{self, Nap};
use crate::pulse;
use crate::session::Session;
use crate::transport::{Kind, Link, Order, Pace, Route};

/// The round trips of one probe. On a network each needs at least one packet from the origin.
const PROBE: u64 = 100;
/// Other traffic would have to mimic the probe this many times to be taken for it.
const REPEATS: usize = 3;

/// Collective. For each rank that is an origin, its route or the reason to waive its flow.
pub fn survey(
    session: &Session,
    stage: &Stage,
    link: &mut dyn Link,
    benchmark: Benchmark,
    memory: Memory,
) -> Vec<Option<Result<Route, String>>> {
    let mut mine = None;
    if let Some(team) = &stage.team {
        let turns = turns(session, &stage.flows);
        for turn in 0..=turns.iter().copied().max().unwrap_or(0) {
            let due = stage
                .flows
                .iter()
                .zip(&turns)
                .find(|&(flow, &t)| t == turn && flow.origin == session.rank());
            if let Some((&flow, _)) = due {
                mine = Some(
                    route(session, link, flow, benchmark, memory)
                        .map_err(|error| format!("{error:#}")),
                );
            }
            let nap = Nap::start();
            team.exchange([0], &mut || if link.serve() { idle::spin() } else { nap.take() });
        }
    }
    session.world.share(&mine)
}

/// A turn for each flow, such that no host sees two probes at once: its counters could not tell them apart.
fn turns(session: &Session, flows: &[Pair]) -> Vec<usize> {
    let mut taken = HashSet::new();
    let mut first_free = |flow: &Pair| {
        let hosts = [flow.origin, flow.target].map(|rank| session.places[rank as usize].host);
        let turn = (0..)
            .find(|&turn| hosts.iter().all(|&host| !taken.contains(&(host, turn))))
            .unwrap_or(0);
        taken.extend(hosts.map(|host| (host, turn)));
        turn
    };
    flows.iter().map(&mut first_free).collect()
}

fn route(
    session: &Session,
    link: &mut dyn Link,
    flow: Pair,
    benchmark: Benchmark,
    memory: Memory,
) -> Result<Route> {
    link.connect(flow.target)?;
    let (kind, probe) = match benchmark.entry().family {
        Family::Atomic => {
            (Kind::Atomic(Op::Add, session.request.width), probe_atomics(session.request.width))
        }
        _ => (Kind::Transfer, scratch_transfers(transfer::direction(benchmark), 8, PROBE)),
    };
    if let Some(obstacle) = link.obstacle(kind) {
        anyhow::bail!(obstacle);
    }
    // Also finishes connecting, which has traffic of its own. An error here will fail the points themselves.
    let works = link.run(&probe, Pace::Serial).is_ok();
    let told = link.route(kind);
    if !works || !matches!(told.path, Path::Network | Path::Unknown) {
        return Ok(told);
    }
    let (mut during, mut beyond_idle): (Option<Packets>, Option<Packets>) = (None, None);
    for _ in 0..REPEATS {
        let (start, before) = (Instant::now(), Packets::sent_so_far());
        let _ = link.run(&probe, Pace::Serial);
        let (lasted, after) = (start.elapsed(), Packets::sent_so_far());
        pulse::expecting(lasted.as_secs_f64(), || std::thread::sleep(lasted));
        let idle = Packets::sent_so_far().less(&after);
        let sent = after.less(&before);
        let keep_least = |kept: Option<Packets>, new: Packets| {
            Some(kept.map_or(new.clone(), |kept| kept.least(&new)))
        };
        beyond_idle = keep_least(beyond_idle, sent.clone().less(&idle));
        during = keep_least(during, sent);
    }
    let (origin, target) = (session.here(), &session.places[flow.target as usize]);
    // With no packets, memory is what remains only if nothing here can send them uncounted. GPU memory
    // may still be staged through the host.
    let only_memory_remains =
        origin.host == target.host && !origin.has_rdma() && memory == Memory::Host;
    Ok(judge(
        told,
        &during.unwrap_or_default(),
        &beyond_idle.unwrap_or_default(),
        only_memory_remains,
    ))
}

fn probe_atomics(width: Width) -> Order {
    let (op, layout) = (Op::Add, Layout::Sweep);
    let atomics = Atomics {
        op,
        width,
        layout,
        seed: 0,
        offset: SCRATCH_HALF,
        ops_per_round: 1,
        rounds: PROBE,
        ordered: true,
    };
    Order::Atomics(atomics, 0..PROBE)
}

/// `during` has the fewest packets that any probe saw, and `beyond_idle` the least that one added to a pause as long.
fn judge(told: Route, during: &Packets, beyond_idle: &Packets, only_memory_remains: bool) -> Route {
    let carried = |counter: &Counter| {
        during.count(counter) >= PROBE && beyond_idle.count(counter) >= PROBE / 2
    };
    let name = |counter: &Counter| match counter {
        Counter::Rdma(kind, port) => Some(format!("{kind} {port}")),
        Counter::Interface(name) if carried(&Counter::Tcp) => Some(format!("TCP over {name}")),
        Counter::Interface(name) => Some(format!("packets over {name}")),
        Counter::Tcp => None,
    };
    let devices: Vec<String> =
        during.0.keys().filter(|counter| carried(counter)).filter_map(name).collect();
    let quiet = !during.0.is_empty() && during.0.values().all(|&count| count < PROBE / 2);
    match told.path {
        _ if !devices.is_empty() => {
            Route::new(Path::Network, format!("{}; {}", devices.join(" and "), told.detail))
        }
        Path::Unknown if quiet && only_memory_remains => {
            Route::new(Path::SharedMemory, format!("{}; no packets sent", told.detail))
        }
        Path::Unknown if quiet => {
            Route::new(Path::Unknown, format!("{}; no packets seen", told.detail))
        }
        Path::Unknown => {
            Route::new(Path::Unknown, format!("{}; other traffic hid the probe", told.detail))
        }
        _ => told,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(
        during: &[(Counter, u64)],
        beyond_idle: &[(Counter, u64)],
        one_plain_host: bool,
    ) -> (Path, String) {
        let packets = |counts: &[(Counter, u64)]| Packets(counts.iter().cloned().collect());
        let route = judge(
            Route::new(Path::Unknown, "lib"),
            &packets(during),
            &packets(beyond_idle),
            one_plain_host,
        );
        (route.path, route.detail)
    }

    fn eth0() -> Counter {
        Counter::Interface("eth0".into())
    }

    #[test]
    fn the_device_that_carried_the_probe_is_named() {
        let tcp = [(eth0(), 101), (Counter::Tcp, 101)];
        assert_eq!(verdict(&tcp, &tcp, true), (Path::Network, "TCP over eth0; lib".into()));
        let port = (Counter::Rdma("InfiniBand", "mlx5_0:1".into()), 100);
        let beside_busy_ethernet = [port.clone(), (eth0(), 5000), (Counter::Tcp, 5000)];
        assert_eq!(
            verdict(&beside_busy_ethernet, &[port], false),
            (Path::Network, "InfiniBand mlx5_0:1; lib".into())
        );
    }

    #[test]
    fn silence_means_shared_memory_only_where_nothing_else_is_possible() {
        assert_eq!(verdict(&[(eth0(), 2)], &[], true).0, Path::SharedMemory);
        assert_eq!(verdict(&[(eth0(), 2)], &[], false).0, Path::Unknown);
        assert_eq!(verdict(&[], &[], true).0, Path::Unknown);
    }

    #[test]
    fn other_traffic_proves_nothing_either_way() {
        assert_eq!(verdict(&[(eth0(), 5000)], &[(eth0(), 7)], true).0, Path::Unknown);
    }
}
