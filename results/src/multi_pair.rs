//! The total of `send-bw --pairs halves --concurrent`, which is the work of `osu_mbw_mr`.

use std::collections::HashSet;

use bench_defs::pairs::{self, Pair};
use bench_defs::request::{Pairs, Request, Traffic};

use crate::group::groups;
use crate::{Key, Point, Report, Status, text};

const BENCHMARK: &str = "send-bw";
const OP: &str = "multi-pair";

pub fn is_total(key: &Key) -> bool {
    key.benchmark == BENCHMARK && key.op == OP
}

pub fn variant(pairs: usize) -> String {
    text::count(pairs, "pair")
}

/// How many pairs a total has, unless more than that sets it apart.
pub fn pairs(key: &Key) -> Option<usize> {
    let own = key.variant.as_deref().filter(|_| is_total(key))?;
    own.split_once(' ')?.0.parse().ok().filter(|&pairs| variant(pairs) == own)
}

/// Puts one point for each size in the place of such pairs' points. Says whether there were any.
pub fn add_up(report: &mut Report) -> bool {
    let request =
        Request { pairs: Pairs::Halves, traffic: Traffic::Concurrent, ..Request::default() };
    let halves: HashSet<Pair> =
        pairs::sets(&request, report.run.pes.len() as u32).flatten().collect();
    let mut keys = report.points.iter().map(|point| &point.key).filter(|key| is_part(key));
    if !keys.all(|key| halves.contains(&key.pair())) {
        return false;
    }
    let parts = report.points.extract_if(.., |point| is_part(&point.key));
    let sets = groups(parts, |point| Key { origin: 0, target: 1, ..point.key.clone() });
    report.points.extend(sets.iter().map(|parts| total(parts, &halves)));
    !sets.is_empty()
}

fn is_part(key: &Key) -> bool {
    let is_plain = key.op == "send" && key.variant.is_none() && !key.bidir;
    key.benchmark == BENCHMARK && key.traffic == Traffic::Concurrent && is_plain
}

/// A sum that lacked a pair would pass for a slower path, so it has no value then.
fn total(parts: &[Point], halves: &HashSet<Pair>) -> Point {
    let first = &parts[0];
    let total = Point {
        key: Key {
            op: OP.into(),
            origin: 0,
            target: 1,
            traffic: Traffic::default(),
            variant: Some(variant(halves.len())),
            ..first.key.clone()
        },
        transport: first.transport.clone(),
        settings: first.settings.clone(),
        path: first.path,
        path_detail: first.path_detail.clone(),
        unit: first.unit,
        warnings: parts.iter().flat_map(|part| &part.warnings).cloned().collect(),
        ..Point::default()
    };
    let with = |status| parts.iter().find(|part| part.status == status);
    if let Some(part) = with(Status::Failed).or(with(Status::Waived)) {
        let Point { status, reason, wrong_data, .. } = part.clone();
        return Point { status, reason, wrong_data, ..total };
    }
    let measured = HashSet::from_iter(parts.iter().map(|part| part.key.pair()));
    if measured != *halves || parts.len() != halves.len() {
        return total.failed("the pairs were not measured once each");
    }
    Point {
        status: Status::Ok,
        verified: parts.iter().all(|part| part.verified),
        value: parts.iter().map(text::value).sum(),
        mops: parts.iter().map(|part| part.mops).sum(),
        ..total
    }
}
