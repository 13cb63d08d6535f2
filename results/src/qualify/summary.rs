//! The figures of one rail, and what they did and did not cover.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::bottleneck::Load;
use super::cluster::{FaultKind, PUT_BYTES};
use super::judged::Judged;
use super::ledger::{Ledger, Trial};
use super::screen::figures;
use super::words::Words;
use crate::qualification::{RAIL_AXIS, RailSummary};
use crate::{Key, Path, Point, Status, stats, text};

pub fn add(ledger: &Ledger, words: &Words, load: Option<&Load>, judged: &mut Judged) {
    let name = &ledger.rail.name;
    let points = points(ledger, words);
    let rates = stats::sorted(&points.iter().filter_map(text::value).collect_vec());
    let grouped = load.iter().filter(|load| load.groups.len() > 1);
    let grouped = grouped.flat_map(|load| load.groups.iter().flatten());
    let is_by_switch = ledger.hosts.iter().any(|&host| words.hosts[host as usize].switch.is_some());
    let order = grouped.filter(|_| !is_by_switch).chain(&ledger.hosts).unique();
    let summary = RailSummary {
        name: name.clone(),
        hosts: order.map(|&host| words.hosts[host as usize].name.clone()).collect(),
        pairs: points.len() / 2,
        rounds: ledger.rounds,
        link_gbit_per_second: ledger.rail.link_gbit_per_second,
        best: ledger.standard.best_bandwidth,
        median: stats::median(&rates),
        floor: ledger.standard.floor(),
        latency_us: stats::median(&figures(ledger, |way| way.latency)),
        bisection: load.and_then(|load| load.bisection),
    };
    if !rates.is_empty() {
        judged.has_measured = true;
        let hosts = ledger.hosts.len();
        let all = hosts * (hosts - 1) / 2;
        let pairs = summary.pairs;
        judged.compared.push(format!(
            "{}, in {pairs} of the {all} pairs of {hosts} hosts. {}",
            words.path(),
            words.yardsticks()
        ));
        judged.limits.extend(limits(ledger).map(|limit| format!("On {name}, {limit}.")));
    }
    judged.rails.push(summary);
    judged.points.extend(points);
}

fn limits(ledger: &Ledger) -> impl Iterator<Item = &'static str> {
    let standard = ledger.standard;
    let mut directions = ledger.trials.iter().flat_map(|trial| &trial.reading.directions);
    let all = [
        (
            standard.of_link.is_none() && standard.expected.bandwidth.is_none(),
            match ledger.rail.is_main {
                true => "whether all hosts, or all but one, are slow alike: that takes --expect-bw",
                false => "whether all hosts are slow alike: --expect-bw is for the fastest devices",
            },
        ),
        (
            ledger.hosts.len() == 2 && ledger.rail.is_main && standard.expected.latency.is_none(),
            "whether the one pair's latency is long: that takes --expect-lat",
        ),
        (standard.best_atomic.is_none(), "atomics, which the device does not have"),
        (directions.all(|way| way.packets.sent == 0), "lost packets, which nothing counts"),
    ];
    all.into_iter().filter(|&(applies, _)| applies).map(|(_, limit)| limit)
}

/// For each direction of each pair its best rate, or its fault if it has no rate or had wrong data.
fn points(ledger: &Ledger, words: &Words) -> Vec<Point> {
    let mut points: BTreeMap<(u32, u32), Point> = BTreeMap::new();
    for (trial, end) in ledger.trials.iter().cartesian_product(0..2) {
        let new = point(ledger, words, trial, end);
        let is_better = |old: &Point| new.wrong_data || (!old.wrong_data && new.value > old.value);
        if points.get(&new.key.ends()).is_none_or(is_better) {
            points.insert(new.key.ends(), new);
        }
    }
    points.into_values().collect()
}

fn point(ledger: &Ledger, words: &Words, trial: &Trial, end: usize) -> Point {
    let key = Key {
        benchmark: "put-bw".into(),
        op: "put".into(),
        size_bytes: PUT_BYTES,
        origin: trial.ends[end],
        target: trial.ends[1 - end],
        memory: Some("host".into()),
        axes: [(RAIL_AXIS.into(), ledger.rail.name.clone())].into(),
        ..Key::default()
    };
    let point = Point {
        key,
        transport: ledger.rail.transport().into(),
        path: Path::Network,
        path_detail: words.path(),
        ..Point::default()
    };
    match &trial.reading.fault {
        None => {
            let value = trial.reading.directions[end].bandwidth;
            Point { status: Status::Ok, verified: true, value, ..point }
        }
        Some(fault) if fault.kind == FaultKind::Unavailable => point.waived(&fault.reason),
        Some(fault) => {
            Point { wrong_data: fault.kind == FaultKind::WrongData, ..point.failed(&fault.reason) }
        }
    }
}
