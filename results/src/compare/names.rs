//! Short words for curves, ranges of sizes and ratios.

use std::collections::HashMap;

use bench_defs::size;

use crate::Key;
use crate::render::text;

/// Names each curve by only the axes on which the curves of its benchmark differ.
pub struct Names<'a> {
    /// For each benchmark and axis, the value that all its curves share, if they do.
    shared: HashMap<&'a str, Vec<Option<String>>>,
}

fn parts(key: &Key) -> impl Iterator<Item = String> {
    text::axes(key).into_iter().chain([text::pair(key)])
}

impl<'a> Names<'a> {
    pub fn of(keys: impl IntoIterator<Item = &'a Key>) -> Self {
        let mut shared: HashMap<&str, Vec<Option<String>>> = HashMap::new();
        for key in keys {
            let known =
                shared.entry(&key.benchmark).or_insert_with(|| parts(key).map(Some).collect());
            for (known, part) in known.iter_mut().zip(parts(key)) {
                known.take_if(|known| *known != part);
            }
        }
        Self { shared }
    }

    /// The operation, and whatever else tells this curve from the others.
    pub fn curve(&self, key: &Key) -> String {
        let axes = parts(key).zip(&self.shared[&*key.benchmark]).enumerate();
        let telling = axes.filter(|(axis, (_, shared))| *axis == 0 || shared.is_none());
        let parts = telling.map(|(_, (part, _))| part).filter(|part| !part.is_empty());
        parts.collect::<Vec<_>>().join(" ")
    }

    /// What all curves of the benchmark have in common, but for the operation.
    pub fn common(&self, benchmark: &str) -> String {
        let shared = self.shared[benchmark][1..].iter().flatten().filter(|part| !part.is_empty());
        shared.cloned().collect::<Vec<_>>().join(", ")
    }
}

pub fn same_curve(a: &Key, b: &Key) -> bool {
    Key { size_bytes: b.size_bytes, ..a.clone() } == *b
}

pub fn sizes(first: &Key, last: &Key) -> String {
    let (from, to) = (size::format(first.size_bytes), size::format(last.size_bytes));
    if from == to { from } else { format!("{from} to {to}") }
}

/// `1.12x` or `240x`, whichever way the ratio points.
pub fn factor(speedup: f64) -> String {
    format!("{}x", text::significant(speedup.max(speedup.recip()), 3))
}

pub fn launches(number: usize) -> String {
    format!("{number} {}", if number == 1 { "launch" } else { "launches" })
}
