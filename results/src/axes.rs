//! The axes along which points differ, besides benchmark, size and PEs.
//!
//! A key's stored fields have theirs in [`STORED`], and a benchmark declares its own in
//! [`Key::axes`]. Renderers, comparisons and findings know them from here alone.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use bench_defs::request::Traffic;

use self::Value::{Count, Route, Text};
use crate::point::Key;

/// A key's place on one axis. It borrows, since it is made for each of a million points.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value<'a> {
    Text(&'a str),
    /// A number, and the word that follows it.
    Count(u32, &'static str),
    Route(Option<&'a str>, Option<&'a str>),
}

type Read = fn(&Key) -> Option<Value>;

/// Each axis that has fields of its own in a key: its name, and how to read it.
const STORED: &[(&str, Read)] = &[
    ("op", |key| Some(Text(&key.op))),
    ("memory", |key| key.memory.as_deref().map(Text)),
    ("route", |key| Some(Route(key.source.as_deref(), key.destination.as_deref()))),
    ("variant", |key| key.variant.as_deref().map(Text)),
    ("width", |key| key.width_bits.map(|bits| Count(bits, "-bit"))),
    ("words", |key| key.contend.then_some(Text("contended"))),
    ("direction", |key| key.bidir.then_some(Text("both directions"))),
    ("traffic", |key| (key.traffic != Traffic::Alone).then(|| Text(key.traffic.into()))),
    ("ranks", |key| key.ranks.map(|ranks| Count(ranks, " ranks"))),
    ("dtype", |key| key.dtype.as_deref().map(Text)),
    ("buffers", |key| key.in_place.then_some(Text("in place"))),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Axis<'a> {
    /// An index into [`STORED`].
    Stored(usize),
    /// A name in [`Key::axes`].
    Declared(&'a str),
}

impl<'a> Axis<'a> {
    pub const OP: Self = Self::Stored(0);
    pub const MEMORY: Self = Self::Stored(1);
    pub const ROUTE: Self = Self::Stored(2);

    pub fn name(self) -> &'a str {
        match self {
            Self::Stored(index) => STORED[index].0,
            Self::Declared(name) => name,
        }
    }

    pub fn value(self, key: &Key) -> Option<Value<'_>> {
        match self {
            Self::Stored(index) => STORED[index].1(key),
            Self::Declared(name) => key.axes.get(name).map(|value| Text(value)),
        }
    }

    /// The key's value under a heading that names the axis: `host`, `4 KiB`. Empty if it has none.
    pub fn cell(self, key: &Key) -> String {
        self.value(key).map(|value| value.to_string()).unwrap_or_default()
    }

    /// The same in a legend, where a declared value could pass for a size: `host`, `stride 4 KiB`.
    pub fn label(self, key: &Key) -> String {
        match (self, self.value(key)) {
            (Self::Declared(name), Some(value)) => format!("{name} {value}"),
            _ => self.cell(key),
        }
    }

    /// The same in a sentence: `host memory`, `stride 4 KiB`.
    pub fn phrase(self, key: &Key) -> String {
        match (self, self.value(key)) {
            (Self::MEMORY, Some(memory)) => format!("{memory} memory"),
            _ => self.label(key),
        }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Text(text) => f.write_str(text),
            Count(number, word) => write!(f, "{number}{word}"),
            Route(Some(source), Some(destination)) => write!(f, "{source} -> {destination}"),
            Route(Some(source), None) => write!(f, "from {source}"),
            Route(None, Some(destination)) => write!(f, "to {destination}"),
            Route(None, None) => Ok(()),
        }
    }
}

/// The axes that any of `keys` declares, by name.
pub fn declared<'a>(keys: impl IntoIterator<Item = &'a Key>) -> Vec<Axis<'a>> {
    let mut names = BTreeSet::new();
    names.extend(keys.into_iter().flat_map(|key| key.axes.keys().map(String::as_str)));
    names.into_iter().map(Axis::Declared).collect()
}

/// The stored axes, then those that `keys` declare.
pub fn of<'a>(keys: impl IntoIterator<Item = &'a Key>) -> impl Iterator<Item = Axis<'a>> {
    (0..STORED.len()).map(Axis::Stored).chain(declared(keys))
}

/// The axes on which `keys` differ.
pub fn varying<'a>(keys: &[&'a Key]) -> Vec<Axis<'a>> {
    let varies = |axis: &Axis| keys.iter().any(|key| axis.value(key) != axis.value(keys[0]));
    of(keys.iter().copied()).filter(varies).collect()
}

/// What `key` says on each axis that is not among `but`; empty where it says nothing.
pub fn phrases(key: &Key, but: &[Axis]) -> Vec<String> {
    of([key]).filter(|axis| !but.contains(axis)).map(|axis| axis.phrase(key)).collect()
}

/// A key's place on every axis. Points of one benchmark that share it are one series.
#[derive(PartialEq, Eq, Hash)]
pub struct Work<'a> {
    stored: [Option<Value<'a>>; STORED.len()],
    declared: &'a BTreeMap<String, String>,
}

impl<'a> Work<'a> {
    pub fn of(key: &'a Key) -> Self {
        Self { stored: std::array::from_fn(|index| STORED[index].1(key)), declared: &key.axes }
    }

    /// The same work, on whatever route.
    pub fn unrouted(self) -> Self {
        let stored = self.stored.map(|value| value.filter(|value| !matches!(value, Route(..))));
        Self { stored, ..self }
    }
}
