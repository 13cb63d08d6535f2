//! Short words for curves, ratios and launches.

use std::collections::HashMap;

use itertools::Itertools;

use crate::axes::{self, Axis};
use crate::{HostNames, Key, group_by, text};

/// Names each curve by only the axes on which the curves of its benchmark differ.
pub struct Names<'a> {
    benchmarks: HashMap<&'a str, Curves<'a>>,
    pub hosts: &'a HostNames,
}

/// The curves of one benchmark.
struct Curves<'a> {
    first: &'a Key,
    /// The operation, and the axes on which they differ.
    telling: Vec<Axis<'a>>,
    several_places: bool,
}

impl<'a> Names<'a> {
    pub fn of(keys: impl IntoIterator<Item = &'a Key>, hosts: &'a HostNames) -> Self {
        let benchmarks = group_by(keys, |key| key.benchmark.as_str());
        let curves = benchmarks.into_iter().map(|(benchmark, keys)| {
            let telling = [Axis::OP].into_iter().chain(axes::varying(&keys)).dedup().collect();
            let several_places = keys.iter().any(|key| key.ends() != keys[0].ends());
            (benchmark, Curves { first: keys[0], telling, several_places })
        });
        Self { benchmarks: curves.collect(), hosts }
    }

    /// The operation, and whatever else tells this curve from the others.
    pub fn curve(&self, key: &Key) -> String {
        let curves = &self.benchmarks[&*key.benchmark];
        let place = curves.several_places.then(|| self.hosts.place(key));
        let parts = curves.telling.iter().map(|axis| axis.phrase(key)).chain(place);
        parts.filter(|part| !part.is_empty()).join(" ")
    }

    /// What all curves of the benchmark have in common, but for the operation.
    pub fn common(&self, benchmark: &str) -> String {
        let Curves { first, telling, several_places } = &self.benchmarks[benchmark];
        let place = (!several_places).then(|| self.hosts.place(first));
        text::words(axes::phrases(first, telling).into_iter().chain(place))
    }
}

pub fn same_curve(a: &Key, b: &Key) -> bool {
    a.curve() == b.curve()
}

/// `1.12x` or `240x`, whichever way the ratio points.
pub fn factor(speedup: f64) -> String {
    format!("{}x", text::significant(speedup.max(speedup.recip()), 3))
}

pub fn launches(number: usize) -> String {
    format!("{number} {}", if number == 1 { "launch" } else { "launches" })
}
