//! What a history keeps of each launch: its set-up, and one number for each point.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

use super::outcome::Launch;
use crate::compare::facts::{self, Facts};
use crate::text::{self, some_of};
use crate::{HostNames, Key, Path, Point, Report, Settings, Status, Unit, group_by};

/// How many files a warning names.
const MOST: usize = 3;

/// Launches in any order.
#[derive(Default)]
pub struct Archive {
    launches: Vec<Entry>,
    points: IndexMap<(Key, Unit), Vec<Reading>>,
    manners: IndexSet<Manner>,
    /// Tells a copy of a launch.
    fingerprints: BTreeSet<u64>,
    copies: Vec<String>,
    undated: Vec<String>,
    host_names: HostNames,
}

pub struct Entry {
    pub outline: Launch,
    /// The arguments that bear on measuring.
    pub command: String,
    pub facts: Facts,
    pub is_whole: bool,
}

/// How a point was measured.
#[derive(PartialEq, Eq, Hash)]
pub struct Manner {
    pub transport: String,
    pub settings: Settings,
    pub path: Path,
    pub path_detail: String,
}

pub struct Reading {
    pub launch: usize,
    pub status: Status,
    pub value: Option<f64>,
    /// An index into the manners.
    pub manner: usize,
}

/// One point in each launch that has it.
pub struct Readings {
    pub key: Key,
    pub unit: Unit,
    pub readings: Vec<Reading>,
}

/// The same in the order of time.
pub struct Record {
    pub launches: Vec<Entry>,
    /// Those that ever had a value.
    pub points: Vec<Readings>,
    /// Those that never had one.
    pub never_measured: Vec<Readings>,
    pub manners: IndexSet<Manner>,
    pub host_names: HostNames,
}

impl Manner {
    pub fn facts(&self) -> Facts {
        let point = Point {
            transport: self.transport.clone(),
            settings: self.settings.clone(),
            path: self.path,
            path_detail: self.path_detail.clone(),
            ..Point::default()
        };
        facts::of_points(&[&point], &BTreeSet::new())
    }
}

impl Archive {
    pub fn add(&mut self, file: String, report: Report) {
        let Some(started) = report.run.started else { return self.undated.push(file) };
        if !self.fingerprints.insert(fingerprint(started, &report)) {
            return self.copies.push(file);
        }
        let launch = self.launches.len();
        let command = facts::flags(&report.run).iter().join(" ");
        let mut facts = facts::of_run(&report.run);
        facts.insert("arguments".into(), vec![command.clone()]);
        self.host_names.add(&report.run);
        let hosts = text::hosts(report.run.pes.iter().map(|pe| &pe.host));
        let job = report.run.slurm.map(|job| job.id);
        let outline = Launch { started, file, label: report.run.label, job, hosts };
        let is_whole = report.complete && report.errors.is_empty();
        self.launches.push(Entry { outline, command, facts, is_whole });
        for point in report.points {
            let value = text::value(&point);
            let Point { key, unit, status, transport, settings, path, path_detail, .. } = point;
            let (manner, _) =
                self.manners.insert_full(Manner { transport, settings, path, path_detail });
            self.readings(key, unit, launch).push(Reading { launch, status, value, manner });
        }
    }

    /// Work that one launch does twice is kept apart, as in a comparison.
    fn readings(&mut self, key: Key, unit: Unit, launch: usize) -> &mut Vec<Reading> {
        let first = (key, unit);
        let is_taken = |key: &(Key, Unit)| {
            self.points
                .get(key)
                .and_then(|all| all.last())
                .is_some_and(|last| last.launch == launch)
        };
        let repeat = |number: usize| {
            let mut key = first.0.clone();
            key.add_variant(&format!("repeat {number}"));
            (key, unit)
        };
        let later = is_taken(&first).then(|| (2..).map(repeat).find(|key| !is_taken(key)));
        self.points.entry(later.flatten().unwrap_or(first)).or_default()
    }

    /// Also gives a warning for each kind of file that was not used whole.
    pub(super) fn into_record(self) -> (Record, Vec<String>) {
        let by_time = |a: &(usize, Entry), b: &(usize, Entry)| {
            a.1.outline.started.total_cmp(&b.1.outline.started)
        };
        let (added, launches): (Vec<usize>, Vec<Entry>) =
            self.launches.into_iter().enumerate().sorted_by(by_time).unzip();
        let mut places = vec![0; added.len()];
        added.into_iter().enumerate().for_each(|(place, index)| places[index] = place);
        let in_order = |((key, unit), mut readings): ((Key, Unit), Vec<Reading>)| {
            readings.iter_mut().for_each(|reading| reading.launch = places[reading.launch]);
            readings.sort_by_key(|reading| reading.launch);
            Readings { key, unit, readings }
        };
        let curves = group_by(self.points.into_iter().map(in_order), |p| (p.key.curve(), p.unit));
        let by_size =
            |(_, curve): (_, Vec<Readings>)| curve.into_iter().sorted_by_key(|p| p.key.size_bytes);
        let has_value = |point: &Readings| point.readings.iter().any(|one| one.value.is_some());
        let (points, never_measured) = curves.into_iter().flat_map(by_size).partition(has_value);
        let broken =
            launches.iter().filter(|one| !one.is_whole).map(|one| one.outline.file.clone());
        let kinds = [
            ("Cut short or damaged, and used as far as it goes", broken.collect()),
            ("Left out for want of a start time", self.undated),
            ("Left out as a copy of another launch", self.copies),
        ];
        let found = kinds.into_iter().filter(|(_, files)| !files.is_empty());
        let warnings =
            found.map(|(what, files)| format!("{what}: {}.", some_of(files, MOST))).collect();
        let Self { manners, host_names, .. } = self;
        (Record { launches, points, never_measured, manners, host_names }, warnings)
    }
}

fn fingerprint(started: f64, report: &Report) -> u64 {
    let mut hasher = DefaultHasher::new();
    started.to_bits().hash(&mut hasher);
    report.points.iter().for_each(|point| point.value.map(f64::to_bits).hash(&mut hasher));
    hasher.finish()
}
