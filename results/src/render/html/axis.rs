//! Plot axes with ticks that people would choose: powers of two for sizes, 1-2-5 for the rest.

use std::ops::Range;

use bench_defs::size;
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

use crate::scale::Scale;
use crate::text;

#[derive(Clone)]
pub struct Axis {
    pub name: String,
    pub low: f64,
    pub high: f64,
    logarithmic: bool,
    ticks: Vec<(f64, String)>,
}

/// The least and greatest of those values that a logarithmic axis can hold.
pub fn extent(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    let usable = values.into_iter().filter(|value| *value > 0.0).map(|v| v.clamp(1e-30, 1e30));
    usable.map(|v| (v, v)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((1.0, 1.0))
}

impl Axis {
    /// A logarithmic axis with a little room at each end.
    fn around(name: &str, (low, high): (f64, f64)) -> Self {
        let room = (high / low).powf(0.04).max(1.05);
        Self {
            name: name.into(),
            low: low / room,
            high: high * room,
            logarithmic: true,
            ticks: Vec::new(),
        }
    }

    pub fn of_sizes(sizes: impl IntoIterator<Item = f64>) -> Self {
        let mut axis = Self::around("size", extent(sizes));
        let powers = |step: usize| (0..64).step_by(step).map(|power| 1u64 << power);
        let inside = |step| powers(step).filter(|&size| axis.range().contains(&(size as f64)));
        let step = [1, 2, 3, 5].into_iter().find(|&step| inside(step).count() <= 5).unwrap_or(10);
        axis.ticks = inside(step).map(|bytes| (bytes as f64, size::format(bytes))).collect();
        axis
    }

    pub fn of_values(name: &str, values: impl IntoIterator<Item = f64>) -> Self {
        const MOST_TICKS: usize = 7;
        let mut axis = Self::around(name, extent(values));
        let decades = axis.low.log10().floor() as i32..=axis.high.log10().ceil() as i32;
        let inside = |leads: Vec<f64>| -> Vec<f64> {
            let all =
                decades.clone().flat_map(|power| leads.iter().map(move |l| l * 10f64.powi(power)));
            all.filter(|tick| axis.range().contains(tick)).collect()
        };
        let every =
            |step: usize| (100..1000).step_by(step).map(|lead| f64::from(lead) / 100.0).collect();
        let coarse = [vec![1.0, 1.5, 2.0, 3.0, 5.0, 7.0], vec![1.0, 2.0, 5.0], vec![1.0]];
        let mut choices = [5, 10, 20, 50].map(every).into_iter().chain(coarse).map(inside);
        let ticks =
            choices.find(|ticks| ticks.len() <= MOST_TICKS).unwrap_or_else(|| inside(vec![1.0]));
        let label = |tick: f64| match text::significant(tick, 3) {
            plain if plain.contains('e') || !plain.contains('.') => plain,
            plain => plain.trim_end_matches('0').trim_end_matches('.').into(),
        };
        let thinned = ticks.iter().step_by(ticks.len().div_ceil(MOST_TICKS).max(1));
        axis.ticks = thinned.map(|&tick| (tick, label(tick))).collect();
        axis
    }

    /// It places `values` as they are stored, and labels them in `scale`.
    pub fn in_scale(scale: Scale, values: impl IntoIterator<Item = f64>) -> Self {
        let shown = values.into_iter().map(|value| value * scale.factor);
        let mut axis = Self::of_values(&scale.to_string(), shown);
        axis.low /= scale.factor;
        axis.high /= scale.factor;
        axis.ticks.iter_mut().for_each(|(tick, _)| *tick /= scale.factor);
        axis
    }

    /// Launches 0, 1, 2 and so on, evenly spaced, of which some are marked with when they `started`.
    pub fn of_dates(started: &[f64]) -> Self {
        const DAY: f64 = 86_400.0;
        let last = started.len() - 1;
        let is_brief = started[last] - started[0] < 2.0 * DAY;
        let label = |launch: usize| {
            let date = text::date(started[launch]);
            date.split(' ').nth(is_brief.into()).unwrap_or_default().to_owned()
        };
        let ticks =
            [last / 8, last / 2, last - last / 8].map(|launch| (launch as f64, label(launch)));
        let room = 0.5_f64.max(last as f64 / 50.0);
        let high = last as f64 + room;
        Self { name: String::new(), low: -room, high, logarithmic: false, ticks: ticks.into() }
    }

    /// Rows 0, -1, -2 and so on, from the top.
    pub fn of_rows(names: &[String]) -> Self {
        let ticks =
            names.iter().enumerate().map(|(row, name)| (-(row as f64), text::terminal(name)));
        let low = 0.5 - names.len() as f64;
        Self { name: String::new(), low, high: 0.5, logarithmic: false, ticks: ticks.collect() }
    }

    /// The characters in its longest label.
    pub fn label_length(&self) -> u32 {
        self.ticks.iter().map(|(_, label)| label.chars().count().min(70) as u32).max().unwrap_or(0)
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (from, to): (i32, i32)) -> i32 {
        let scale = |value: f64| if self.logarithmic { value.ln() } else { value };
        let value = value.clamp(self.low, self.high);
        let share = (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low));
        from + (share * f64::from(to - from)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let ticks = self.ticks.iter().filter(|_| !hint.weight().allow_light_points());
        ticks.map(|&(tick, _)| tick).collect()
    }

    fn range(&self) -> Range<f64> {
        self.low..self.high
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        let tick = self.ticks.iter().find(|(tick, _)| tick == value);
        tick.map(|(_, label)| label.clone()).unwrap_or_default()
    }
}
