//! The points of one benchmark in one unit, and the axes on which they differ.

use std::collections::BTreeSet;

use bench_defs::size;
use itertools::Itertools;

use super::noise;
use crate::axes::{self, Axis, Work};
use crate::group::{self, groups};
use crate::render::page::{Block, Page, Table};
use crate::scale::Scale;
use crate::{Key, Point, Run, Settings, Status, Unit, text};

const MOST_PARTS: usize = 4;

#[derive(Clone)]
pub struct Section<'a> {
    /// Never empty, and none is waived.
    pub points: Vec<&'a Point>,
    pub unit: Unit,
    /// The axes on which the points differ.
    pub varying: Vec<Axis<'a>>,
}

pub fn sections<'a>(points: impl IntoIterator<Item = &'a Point>) -> Vec<Section<'a>> {
    let tried = points.into_iter().filter(|point| point.status != Status::Waived);
    groups(tried, |&p| (&p.key.benchmark, p.unit)).into_iter().map(Section::new).collect()
}

impl<'a> Section<'a> {
    pub fn new(points: Vec<&'a Point>) -> Self {
        let varying = axes::varying(&Vec::from_iter(points.iter().map(|point| &point.key)));
        Self { unit: points[0].unit, varying, points }
    }

    /// One section for each pair, each group, or each PE that worked alone.
    pub fn by_place(&self) -> Vec<Section<'a>> {
        let places = groups(self.points.iter().copied(), |point| point.key.ends());
        let section = |points| Self { points, unit: self.unit, varying: self.varying.clone() };
        places.into_iter().map(section).collect()
    }

    /// The points of each kind of work, over all places, by size. For one place these are its curves.
    pub fn series(&self) -> Vec<Vec<&'a Point>> {
        let mut series = groups(self.points.iter().copied(), |&point| Work::of(&point.key));
        series.iter_mut().for_each(|points| points.sort_by_key(|point| point.key.size_bytes));
        series
    }

    pub fn keys(&self) -> impl Iterator<Item = &'a Key> {
        self.points.iter().map(|point| &point.key)
    }

    pub fn is_between_pes(&self) -> bool {
        self.keys().any(|key| key.origin != key.target && !key.is_group())
    }

    /// What did the work of each point.
    pub fn kind_of_place(&self) -> &'static str {
        match self.is_between_pes() {
            true => "pair",
            false if self.points[0].key.is_group() => "group",
            false => "PE",
        }
    }

    pub fn sizes(&self) -> Vec<u64> {
        self.keys().map(|key| key.size_bytes).unique().sorted().collect()
    }

    /// A grid has one cell for a key, and would hide the second point.
    pub fn repeats_a_key(&self) -> bool {
        !self.keys().all_unique()
    }

    /// The same points, with no label for `axis`.
    pub fn without(&self, axis: Axis) -> Self {
        let varying = self.varying.iter().copied().filter(|&other| other != axis).collect();
        Self { points: self.points.clone(), unit: self.unit, varying }
    }

    pub fn values(&self, axis: Axis) -> Vec<String> {
        self.keys().map(|key| axis.cell(key)).unique().collect()
    }

    /// Of the axes whose values `fit` side by side, the one that leaves the fewest rows or panels.
    pub fn axis_across(&self, fit: impl Fn(&[String]) -> bool) -> Option<Axis<'a>> {
        let rows = |rest: Self| self.keys().unique_by(|key| rest.cells(key)).count();
        let fitting = self.varying.iter().copied().filter(|&axis| fit(&self.values(axis)));
        fitting.min_by_key(|&axis| rows(self.without(axis)))
    }

    /// What [`Self::add_labels`] writes.
    pub fn cells(&self, key: &Key) -> Vec<String> {
        self.varying.iter().map(|axis| axis.cell(key)).collect()
    }

    /// Adds a column for each axis on which the points differ.
    pub fn add_labels(&self, table: &mut Table, key: &Key) {
        self.varying.iter().for_each(|axis| table.text(axis.name(), axis.cell(key)));
    }

    /// What tells this key's series from the others, or else its operation.
    pub fn label(&self, key: &Key) -> String {
        match self.varying.is_empty() {
            true => key.op.clone(),
            false => text::words(self.varying.iter().map(|axis| axis.label(key))),
        }
    }

    pub fn label_with_size(&self, key: &Key) -> String {
        text::words([self.label(key), size::format(key.size_bytes)])
    }

    /// Where some series sweep the size and others do not: those that do, and then everything at
    /// each size of the others. Side by side, one's peak and another's only size would mislead.
    pub fn parts(&self) -> Vec<Section<'a>> {
        let (single, swept): (Vec<_>, Vec<_>) =
            self.series().into_iter().partition(|points| points.len() == 1);
        let sizes: BTreeSet<u64> = single.iter().map(|points| points[0].key.size_bytes).collect();
        if swept.is_empty() && sizes.len() == 1 || sizes.is_empty() || sizes.len() > MOST_PARTS {
            return vec![self.clone()];
        }
        let at = |size| self.points.iter().copied().filter(|p| p.key.size_bytes == size).collect();
        let parts = [swept.concat()].into_iter().chain(sizes.into_iter().map(at));
        parts.filter(|points| !points.is_empty()).map(Self::new).collect()
    }

    /// What all its points have in common.
    pub fn shared(&self) -> String {
        let key = &self.points[0].key;
        let place = self.keys().map(Key::ends).all_equal().then(|| text::place(key));
        let size = (self.sizes() == [key.size_bytes]).then(|| size::format(key.size_bytes));
        text::words(axes::phrases(key, &self.varying).into_iter().chain(place).chain(size))
    }

    /// It has the benchmark's summary from the first of `runs` that recorded one.
    pub fn heading<'r>(&self, mut runs: impl Iterator<Item = &'r Run>) -> String {
        let name = &self.points[0].key.benchmark;
        let about = runs.find_map(|run| run.summaries.get(name)).map(|text| format!(": {text}"));
        // Tables in another unit name it themselves.
        let unit = self.scale().is_usual().then(|| self.unit.to_string());
        let shared = text::words([self.shared()].into_iter().chain(unit));
        format!("{name}{} ({shared})", about.unwrap_or_default())
    }

    pub fn introduce(&self, page: &mut Page, run: &Run) {
        page.push(Block::Heading(self.heading([run].into_iter())));
        let mut line = tally(&self.points) + ".";
        let settings = self.settings().unwrap_or_else(|| self.range_of_settings());
        if !settings.is_empty() {
            line += &format!(" Settings: {settings}.");
        }
        if self.points.iter().any(|point| !point.directions.is_empty()) {
            line += " Forward is what a pair's first PE issues, and reverse what its second does.";
        }
        line += &noise::sentences(&self.points);
        if self.points.iter().any(|point| !point.warnings.is_empty()) {
            line += " ! has a warning above.";
        }
        page.push(Block::Text(line));
    }

    /// A failed point may not have reached its settings, so it does not count.
    fn all_settings(&self) -> impl Iterator<Item = &Settings> {
        self.points.iter().filter(|point| point.status == Status::Ok).map(|point| &point.settings)
    }

    /// The settings, if all its points have the same.
    pub fn settings(&self) -> Option<String> {
        let Some(first) = self.all_settings().next() else { return Some(String::new()) };
        self.all_settings().all(|settings| settings == first).then(|| text::settings(first))
    }

    /// What there is to say of settings that differ: the windows' range, and whose cache was used.
    fn range_of_settings(&self) -> String {
        let windows = self.all_settings().filter_map(|settings| settings.window);
        let windows = text::range(windows, |window| window.to_string());
        let window = (!windows.is_empty()).then(|| format!("window {windows}"));
        let caches = self.all_settings().filter_map(|settings| settings.cache);
        let is_everywhere = self.all_settings().all(|settings| settings.cache.is_some());
        let place = if is_everywhere { "" } else { " on shared memory" };
        let caches = caches.map(|cache| format!("cache {cache}{place}")).unique();
        text::words(window.into_iter().chain(caches))
    }

    /// Of the tables of its sweep.
    pub fn scale(&self) -> Scale {
        scale_of(self.unit, &self.points)
    }

    /// What a value is. Another tool's figure has no samples, and is not known to be a median.
    pub fn quantity(&self, scale: Scale) -> String {
        let sampled = self.points.iter().any(|point| !point.samples.is_empty());
        let bus = self.unit != Unit::Microseconds && self.points.iter().any(|p| p.algbw.is_some());
        let median = if sampled { "median " } else { "" };
        format!("{median}{}{scale}", if bus { "bus " } else { "" })
    }
}

pub fn scale_of(unit: Unit, points: &[&Point]) -> Scale {
    Scale::of(unit, points.iter().filter_map(|point| text::value(point)))
}

pub fn at_telling_size<'a>(points: &[&'a Point]) -> Vec<&'a Point> {
    group::at_telling_size(points.iter().copied(), |point| point)
}

/// A point in a grid: short, and never a number unless the point is good.
pub fn cell(point: Option<&Point>, scale: Scale) -> String {
    let Some(point) = point else { return "-".into() };
    let Some(value) = text::value(point) else { return "FAILED".into() };
    let value = value * scale.factor;
    // Small values give up a digit to their zeros, and noisy ones another to the mark.
    let small = if point.noisy { 0.1 } else { 0.01 };
    marked(point, text::significant(value, if value < small { 2 } else { 3 }))
}

/// A failed point is slower than any other.
pub fn speed(point: &Point) -> f64 {
    text::value(point).map_or(0.0, |value| point.unit.speed(value))
}

/// Adds a cell to a heat map, shaded by its share of the `best` speed there.
pub fn add_heat(table: &mut Table, column: &str, point: Option<&Point>, best: f64, scale: Scale) {
    table.number(column, cell(point, scale));
    if let Some(speed) = point.map(speed).filter(|&speed| speed > 0.0) {
        table.shade_by_share(speed / best);
    }
}

pub fn marked(point: &Point, number: String) -> String {
    let warned = if point.warnings.is_empty() { "" } else { "!" };
    format!("{warned}{}{number}", if point.noisy { "~" } else { "" })
}

/// `yes`, `no`, or how many failed.
pub fn verified(points: &[&Point]) -> String {
    match points.iter().filter(|point| text::value(point).is_none()).count() {
        0 if points.iter().all(|point| point.verified) => "yes".into(),
        0 => "no".into(),
        _ if points.len() == 1 => "FAILED".into(),
        failed => format!("{failed} FAILED"),
    }
}

/// `260 points: 200 verified, 60 FAILED`.
pub fn tally(points: &[&Point]) -> String {
    let kind = |point: &Point| match (point.status, text::value(point)) {
        (Status::Waived, _) => "waived",
        (_, None) => "FAILED",
        _ if point.verified => "verified",
        _ => "unverified",
    };
    let kinds = ["verified", "unverified", "FAILED", "waived"];
    let counts = kinds.map(|name| (points.iter().filter(|p| kind(p) == name).count(), name));
    text::breakdown("point", &counts)
}
