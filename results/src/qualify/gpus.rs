//! Work within each host that has GPUs, held against the best of its kind and its link's own rate.

use std::collections::{BTreeMap, HashMap};

use bench_defs::local::host_copy::{Allocator, Method};
use bench_defs::local::prefetch::Location;
use itertools::Itertools;

use super::cards;
use super::cluster::{Cluster, GpuWork, Host};
use super::judged::Judged;
use super::words::NAMED;
use crate::health::{Health, WiredGpu};
use crate::{Evidence, Finding, FindingKind, Point, Status, Unit, group_by, stats, text};

/// How often work that went badly is done in all.
const ATTEMPTS: usize = 3;
/// GB/s of one lane, from PCIe 1.0 on.
const PCIE_LANE: [f64; 6] = [0.25, 0.5, 0.985, 1.969, 3.938, 7.563];
/// GB/s of one NVLink in one direction: 20 on the oldest cards, and at least 25 since.
const NVLINK: f64 = 20.0;
/// The share of such a rate that a copy should reach. Half the lanes, or half their speed, give less.
const LINK_SHARE: f64 = 0.55;

/// One rate of one host.
struct Figure {
    /// Figures of one kind should be alike.
    kind: String,
    /// Such as `copies to GPU 3`.
    work: String,
    value: f64,
    /// What it should reach of its link's own rate.
    of_link: Option<f64>,
}

/// What came of one piece of work on one host.
struct Done {
    host: u32,
    work: GpuWork,
    figures: Vec<Figure>,
    /// The gravest of the points that failed, or else one that was waived.
    trouble: Option<Point>,
}

struct Gpus<'a> {
    by_host: BTreeMap<u32, &'a [WiredGpu]>,
    /// By kind.
    best: HashMap<String, f64>,
    tolerance: f64,
}

pub fn judge(
    cluster: &mut dyn Cluster,
    hosts: &[Host],
    healths: &BTreeMap<u32, Health>,
    tolerance: f64,
    judged: &mut Judged,
) {
    let name = |host: u32| hosts[host as usize].name.clone();
    let mut gaps = cards::unseen(healths, judged);
    gaps.extend(cards::out_of_order(hosts, healths, judged));
    let by_host = healths.iter().filter_map(|(&host, own)| Some((host, own.gpus.as_deref().ok()?)));
    let mut gpus = Gpus { by_host: by_host.collect(), best: HashMap::new(), tolerance };
    let all = gpus.measure_and_confirm(cluster);

    for done in &all {
        match &done.trouble {
            Some(point) if point.status == Status::Failed => {
                judged.fail(failure(name(done.host), done.work, point));
            }
            Some(point) => {
                let why = point.reason.as_deref().unwrap_or_default();
                gaps.push((done.host, format!("{}: {why}", title(done.work))));
            }
            None => {}
        }
        gpus.slowness(name(done.host), done).into_iter().for_each(|finding| judged.fail(finding));
    }
    for (why, those) in group_by(gaps, |(_, why)| why.clone()) {
        let names = those.iter().map(|&(host, _)| name(host)).unique().collect_vec();
        judged.gap(format!("On {}, {why}.", text::some_of(&names, NAMED)), names);
    }
    gpus.cover(&all, judged);
}

fn title(work: GpuWork) -> &'static str {
    match work {
        GpuWork::Copies(_) => "copies between host and GPU",
        GpuWork::Routes(_) => "puts between GPUs",
        GpuWork::Collective(_) => "all-reduce within the host",
    }
}

/// An earlier attempt's trouble, which the last did not have. It rules out a pass, and blames no one.
fn lapse(point: &Point) -> Point {
    match point.status {
        Status::Failed => {
            let why = point.reason.as_deref().unwrap_or_default();
            Point::default().waived(format!("it failed, and then worked ({why})"))
        }
        _ => point.clone(),
    }
}

fn failure(host: String, work: GpuWork, point: &Point) -> Finding {
    let kind = if point.wrong_data { FindingKind::WrongData } else { FindingKind::SlowGpu };
    let reason = point.reason.clone().unwrap_or_default();
    let work = match work {
        GpuWork::Copies(ordinal) => format!("copies between the host and GPU {ordinal}"),
        work => title(work).into(),
    };
    let text = format!("On {host}, {work} failed: {reason}. Look for Xid in its kernel's log.");
    let evidence = vec![Evidence::Failure { work, reason }];
    Finding { hosts: vec![host], evidence, ..Finding::new(kind, text) }
}

impl Gpus<'_> {
    fn measure_and_confirm(&mut self, cluster: &mut dyn Cluster) -> Vec<Done> {
        let work_of = |(&host, gpus): (&u32, &&[WiredGpu])| {
            let count = gpus.len() as u32;
            let together = [GpuWork::Routes(count), GpuWork::Collective(count)];
            let all = (0..count)
                .map(GpuWork::Copies)
                .chain(together.into_iter().filter(move |_| count > 1));
            all.map(move |work| (host, work))
        };
        let mut all = self.measure(cluster, self.by_host.iter().flat_map(work_of).collect());
        let figures = all.iter().flat_map(|done| &done.figures);
        for (kind, alike) in group_by(figures, |figure| figure.kind.clone()) {
            let values = stats::sorted(&alike.iter().map(|figure| figure.value).collect_vec());
            self.best.extend(stats::percentile(&values, 90.0).map(|best| (kind, best)));
        }
        for _ in 1..ATTEMPTS {
            let doubtful = all.extract_if(.., |done| self.is_doubtful(done)).collect_vec();
            let again = self.measure(cluster, doubtful.iter().map(|d| (d.host, d.work)).collect());
            let earlier: HashMap<_, _> =
                doubtful.into_iter().map(|done| ((done.host, done.work), done)).collect();
            for mut done in again {
                let earlier = &earlier[&(done.host, done.work)];
                done.trouble = done.trouble.or_else(|| earlier.trouble.as_ref().map(lapse));
                for figure in &mut done.figures {
                    let same = earlier.figures.iter().filter(|other| other.work == figure.work);
                    figure.value = same.fold(figure.value, |best, other| best.max(other.value));
                }
                all.push(done);
            }
        }
        all
    }

    /// Wrong data needs no confirming.
    fn is_doubtful(&self, done: &Done) -> bool {
        match &done.trouble {
            Some(point) if point.status == Status::Failed => !point.wrong_data,
            _ => done.figures.iter().any(|figure| self.is_slow(figure)),
        }
    }

    fn measure(&self, cluster: &mut dyn Cluster, due: Vec<(u32, GpuWork)>) -> Vec<Done> {
        let mut all = Vec::new();
        for (work, those) in group_by(due, |&(_, work)| work) {
            let hosts = those.iter().map(|&(host, _)| host).collect_vec();
            for (&host, points) in hosts.iter().zip(cluster.measure_gpus(work, &hosts)) {
                let Some(points) = points else { continue };
                let figure = |point| figure(work, self.by_host[&host], point);
                let figures = points.iter().filter_map(figure).collect_vec();
                let counts = |point: &&Point| match point.status {
                    Status::Ok => false,
                    Status::Failed => true,
                    // Some ways of copying, and some routes, do not exist on every host.
                    Status::Waived => figures.is_empty(),
                };
                let gravest = |point: &&Point| (point.wrong_data, point.status);
                let trouble = points.iter().filter(counts).max_by_key(gravest).cloned();
                all.push(Done { host, work, figures, trouble });
            }
        }
        all
    }

    /// With where it comes from.
    fn expected(&self, figure: &Figure) -> (f64, &'static str) {
        let best = self.best.get(&figure.kind).copied().unwrap_or(0.0);
        match figure.of_link.filter(|&of_link| of_link > best) {
            Some(of_link) => (of_link, "that its link should carry"),
            None => (best, "of the best of its kind"),
        }
    }

    fn is_slow(&self, figure: &Figure) -> bool {
        figure.value < self.expected(figure).0 * (1.0 - self.tolerance)
    }

    fn slowness(&self, host: String, done: &Done) -> Option<Finding> {
        let slow = done.figures.iter().filter(|figure| self.is_slow(figure)).collect_vec();
        let worst = slow.iter().min_by(|a, b| a.value.total_cmp(&b.value))?;
        let (expected, source) = self.expected(worst);
        let text = format!(
            "On {host}, {} run at {} GB/s, against the {} GB/s {source}. Look at the links in \
             `nvidia-smi -q`, and at what else uses the GPUs.",
            text::some_of(slow.iter().map(|figure| &figure.work), 3),
            text::range(slow.iter().map(|figure| figure.value), |v| text::significant(v, 3)),
            text::significant(expected, 3),
        );
        let evidence = vec![Evidence::Speed {
            work: worst.work.clone(),
            links: slow.len(),
            value: worst.value,
            expected,
            unit: Unit::GigabytesPerSecond,
            path_detail: String::new(),
        }];
        Some(Finding { hosts: vec![host], evidence, ..Finding::new(FindingKind::SlowGpu, text) })
    }

    fn cover(&self, all: &[Done], judged: &mut Judged) {
        for (title, done) in group_by(all, |done| title(done.work)) {
            let figures = done.iter().flat_map(|done| &done.figures).collect_vec();
            let rates = text::range(figures.iter().map(|f| f.value), |v| text::significant(v, 3));
            let hosts = text::count(done.iter().map(|done| done.host).unique().count(), "host");
            let has_peers = !figures.iter().map(|figure| &figure.kind).all_unique();
            let has_links = figures.iter().all(|figure| figure.of_link.is_some());
            let yardsticks = match (has_peers, has_links) {
                (true, true) => "held against the best of their kind and the links' own rates",
                (true, false) => "held against the best of their kind",
                (false, true) => "held against the links' own rates",
                (false, false) => "verified, with nothing to hold that rate against",
            };
            if !figures.is_empty() {
                judged.compared.push(format!("On {hosts}, {title}: {rates} GB/s, {yardsticks}."));
                judged.has_measured = true;
            }
        }
        match self.by_host.values().map(|gpus| gpus.len()).max() {
            None => judged.limits.push("GPUs, of which the job has none.".into()),
            Some(1) => judged.limits.push("Work between GPUs: no host has two.".into()),
            Some(_) => {}
        }
    }
}

fn figure(work: GpuWork, gpus: &[WiredGpu], point: &Point) -> Option<Figure> {
    let value = text::value(point).filter(|_| point.unit == Unit::GigabytesPerSecond)?;
    let key = &point.key;
    let (kind, work, link) = match work {
        GpuWork::Copies(ordinal) => {
            let is_plain = key.op == Method::Pinned.to_string()
                && key.memory == Some(Allocator::Device.to_string())
                && key.variant.is_none();
            let own = gpus.get(ordinal as usize).filter(|_| is_plain)?;
            let way = if key.source == Some(Location::Host.to_string()) { "to" } else { "from" };
            let link = own.pcie.and_then(|(generation, lanes)| {
                Some(PCIE_LANE.get((generation as usize).checked_sub(1)?)? * f64::from(lanes))
            });
            (format!("{way} {}", own.gpu.name), format!("copies {way} GPU {ordinal}"), link)
        }
        GpuWork::Routes(count) => {
            let own = gpus.get(key.origin as usize)?;
            let work = format!("puts from GPU {} to {}", key.origin, key.target);
            // Without a switch, a GPU's NVLinks are divided among its peers.
            let has_nvlink = own.nvlink_peers.contains(&key.target);
            let link = has_nvlink.then(|| NVLINK * f64::from((own.nvlinks / (count - 1)).max(1)));
            // Routes differ with the way that a host is wired, so each is held against its like.
            (format!("{work} of {count} {}", own.gpu.name), work, link)
        }
        GpuWork::Collective(count) => {
            let work = format!("all-reduces on {count} GPUs");
            (format!("{work}, {}", gpus.first()?.gpu.name), work, None)
        }
    };
    Some(Figure { kind, work, value, of_link: link.map(|rate| rate * LINK_SHARE) })
}
