//! Matches points across launches and configurations.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use indexmap::IndexMap;
use itertools::Itertools;

use super::estimate::{Logs, Moments, Rounding};
use super::launches::{Side, is_broken};
use super::outcome::{Configuration, Gap, GapKind};
use crate::axes::{self, Axis};
use crate::{HostNames, Key, Point, Singles, Status, Unit, stats, text};

/// One side's record of one point in each of its launches.
type Cell<'a> = Vec<Option<&'a Point>>;

pub struct Grid<'a> {
    sides: &'a [Side],
    /// Curve by curve in the order first measured, then by size.
    pub keys: Vec<(Key, Unit)>,
    /// By key, then by side.
    cells: Vec<Vec<Cell<'a>>>,
    /// The axes that a benchmark's points are matched without.
    pub ignored: BTreeSet<(&'a str, Axis<'a>)>,
}

impl<'a> Grid<'a> {
    pub fn new(sides: &'a [Side]) -> Self {
        let ignored = parting_axes(sides);
        let mut curves: IndexMap<(Key, Unit), BTreeMap<u64, Vec<Cell>>> = IndexMap::new();
        let empty = || sides.iter().map(|side| vec![None; side.launches.len()]).collect();
        for (side, Side { launches, .. }) in sides.iter().enumerate() {
            for (launch, report) in launches.iter().enumerate() {
                let mut seen: HashMap<(&Key, Unit), usize> = HashMap::new();
                for point in &report.points {
                    let is_ignored = |axis: Axis| ignored.contains(&(&point.key.benchmark, axis));
                    let mut curve = point.key.curve();
                    curve.memory.take_if(|_| is_ignored(Axis::MEMORY));
                    curve.axes.retain(|name, _| !is_ignored(Axis::Declared(name)));
                    // Two commands of a launch may do the same work under different settings.
                    let repeat = seen.entry((&point.key, point.unit)).or_default();
                    *repeat += 1;
                    if *repeat > 1 {
                        curve.add_variant(&format!("repeat {repeat}"));
                    }
                    let sizes = curves.entry((curve, point.unit)).or_default();
                    let cells = sizes.entry(point.key.size_bytes).or_insert_with(empty);
                    cells[side][launch] = Some(point);
                }
            }
        }
        let points = curves.into_iter().flat_map(|((curve, unit), sizes)| {
            let key = move |size_bytes| (Key { size_bytes, ..curve.clone() }, unit);
            sizes.into_iter().map(move |(size, cells)| (key(size), cells))
        });
        let (keys, cells) = points.unzip();
        Self { sides, keys, cells, ignored }
    }

    /// The side's records of the point that have a value.
    pub fn measured(&self, side: usize, point: usize) -> impl Iterator<Item = &'a Point> {
        self.cells[point][side].iter().flatten().copied().filter(|p| text::value(p).is_some())
    }

    /// The same of one launch.
    pub fn measured_in(&self, side: usize, launch: usize, point: usize) -> Option<&'a Point> {
        self.cells[point][side][launch].filter(|record| text::value(record).is_some())
    }

    /// The most that printing can have moved any of the side's values of the point.
    pub fn rounding(&self, side: usize, point: usize) -> Rounding {
        let half_digit = |record: &Point| Some(record.resolution? / record.value? / 2.0);
        let most = self.measured(side, point).filter_map(half_digit).fold(0.0, f64::max);
        // A value that is not zero is at least one of its last digits.
        let most = most.min(0.5);
        Rounding { down: -(-most).ln_1p(), up: most.ln_1p() }
    }

    /// `None` if the side never measured the point.
    pub fn logs(&self, side: usize, point: usize) -> Option<Logs> {
        self.measured(side, point).next()?;
        let log = |record: &Option<&Point>| record.and_then(text::value).map(f64::ln);
        Some(self.cells[point][side].iter().map(log).collect())
    }

    pub fn configuration(&self, side: usize) -> Configuration {
        let Side { name, launches } = &self.sides[side];
        let described = launches.iter().find(|launch| !launch.run.pes.is_empty());
        let times = launches.iter().filter_map(|launch| launch.run.started);
        let runs = launches.iter().map(|launch| &launch.run);
        let jobs = runs.clone().filter_map(|run| Some(&run.slurm.as_ref()?.id));
        let hosts = runs.clone().flat_map(|run| &run.pes).map(|pe| &pe.host);
        Configuration {
            jobs: jobs.unique().cloned().collect(),
            hosts: hosts.unique().cloned().collect(),
            host_names: HostNames::of(runs),
            started: times.clone().reduce(f64::min),
            last_started: times.reduce(f64::max),
            name: name.clone(),
            launches: launches.len(),
            broken_launches: launches.iter().filter(|launch| is_broken(launch)).count(),
            run: described.or(launches.first()).map(|l| l.run.clone()).unwrap_or_default(),
            points: (0..self.keys.len()).filter_map(|point| self.pooled(side, point)).collect(),
            ..Configuration::default()
        }
    }

    fn pooled(&self, side: usize, point: usize) -> Option<Point> {
        let level = Moments::of(&self.logs(side, point)?)?.level(self.rounding(side, point));
        let records: Vec<&Point> = self.measured(side, point).collect();
        let first = records[0];
        let singles = first.singles.as_ref().and_then(|first| {
            let all = records.iter().filter_map(|record| record.singles.as_ref());
            let samples = stats::sorted(&Vec::from_iter(all.flat_map(|s| &s.samples).copied()));
            let p99 = stats::percentile(&samples, 99.0).filter(|_| samples.len() >= 100);
            let p50 = stats::median(&samples)?;
            Some(Singles { p50, p99, clock_overhead: first.clock_overhead, samples })
        });
        let geometric_mean = |figure: fn(&Point) -> Option<f64>| {
            let logs = Vec::from_iter(records.iter().map(|record| figure(record).map(f64::ln)));
            Moments::of(&logs).map(|moments| moments.mean.exp())
        };
        Some(Point {
            time_us: geometric_mean(|record| record.time_us),
            algbw: geometric_mean(|record| record.algbw),
            key: self.keys[point].0.clone(),
            transport: first.transport.clone(),
            settings: first.settings.clone(),
            path: first.path,
            path_detail: first.path_detail.clone(),
            status: Status::Ok,
            verified: records.iter().all(|record| record.verified),
            value: Some(level.value),
            unit: first.unit,
            ci_low: level.ci_low,
            ci_high: level.ci_high,
            samples: records.iter().filter_map(|record| record.value).collect(),
            singles,
            ..Point::default()
        })
    }

    pub fn gaps(&self, side: usize) -> Vec<Gap> {
        let mut gaps = Vec::new();
        for ((key, unit), cells) in self.keys.iter().zip(&self.cells) {
            let mut kinds: BTreeMap<GapKind, (usize, Option<&String>)> = BTreeMap::new();
            for record in cells[side].iter().filter(|r| r.and_then(text::value).is_none()) {
                let kind = record.map_or(GapKind::Missing, |record| record.status.into());
                kinds.entry(kind).or_insert((0, record.and_then(|r| r.reason.as_ref()))).0 += 1;
            }
            gaps.extend(kinds.into_iter().map(|(status, (launches, reason))| Gap {
                key: key.clone(),
                unit: *unit,
                configuration: self.sides[side].name.clone(),
                status,
                launches,
                of_launches: cells[side].len(),
                reason: reason.cloned(),
            }));
        }
        gaps
    }
}

/// Of each benchmark's memory and declared axes, those on which each side keeps to one value, and
/// not all to the same. Such an axis is what the sides were set up to differ in.
fn parting_axes(sides: &[Side]) -> BTreeSet<(&str, Axis<'_>)> {
    let mut kinds: HashMap<_, BTreeSet<_>> = HashMap::new();
    for (side, Side { launches, .. }) in sides.iter().enumerate() {
        for Point { key, .. } in launches.iter().flat_map(|launch| &launch.points) {
            for axis in axes::declared([key]).into_iter().chain([Axis::MEMORY]) {
                let value = axis.value(key).map(|value| (side, value));
                kinds.entry((&*key.benchmark, axis)).or_default().extend(value);
            }
        }
    }
    kinds.retain(|_, kinds| {
        let one_each = kinds.iter().map(|(side, _)| side).all_unique();
        one_each && !kinds.iter().map(|(_, value)| value).all_equal()
    });
    kinds.into_keys().collect()
}
