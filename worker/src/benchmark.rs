//! What a benchmark is to the runner.

use std::time::Duration;

use anyhow::Result;
use bench_defs::Spec;
use bench_defs::catalogue::BUDGET;
use results::{Key, Library, Point};

use crate::context::Context;
use crate::engine::Fixture;
use crate::session::Session;
use crate::skip::Skip;

/// Something to measure. Add it to a [`Registry`](crate::Registry).
pub trait Benchmark {
    /// Its name, scope, sizes, axes and options.
    fn spec(&self) -> Spec;

    /// Its points, in order, each sweep from its smallest size up. Nothing large is allocated yet.
    /// Between PEs, all must give the same ones, and each is measured for every pair or group.
    fn points(&self, session: &Session) -> Result<Vec<Config>, Skip>;

    /// This PE's cases for `linkgauge check`, if its [`Spec::has_checks`].
    fn checks(&self, _session: &Session) -> Result<Vec<Check>, Skip> {
        Ok(Vec::new())
    }

    /// The name of an optional library that it loads, with what was found or why nothing was.
    fn library(&self) -> Option<(&'static str, Result<Library, String>)> {
        None
    }
}

type Prepare = Box<dyn for<'a> Fn(&'a Context<'a>) -> Result<Box<dyn Fixture + 'a>>>;

/// One point of a benchmark, before it is measured.
pub struct Config {
    pub(crate) point: Point,
    /// Its benchmark's, or the user's.
    pub(crate) budget: Duration,
    pub(crate) area_bytes: u64,
    /// All the origins of a target hit one area, and use none of their own.
    pub(crate) shares_area: bool,
    /// Its size is rounded down to a multiple of this for each rank of a group.
    pub(crate) bytes_per_rank: Option<u64>,
    /// Or why it is not measured.
    pub(crate) prepare: Result<Prepare, Skip>,
}

impl Config {
    /// The point of operation `op` at `size_bytes`. `prepare` is called on each of its PEs, and again
    /// once more is known of the path. An `op` named `get` is taken to move data towards its origin.
    pub fn new(
        op: impl ToString,
        size_bytes: u64,
        prepare: impl for<'a> Fn(&'a Context<'a>) -> Result<Box<dyn Fixture + 'a>> + 'static,
    ) -> Self {
        let key = Key { op: op.to_string(), size_bytes, ..Key::default() };
        Self::of(Point { key, ..Point::default() }, prepare)
    }

    pub(crate) fn of(
        point: Point,
        prepare: impl for<'a> Fn(&'a Context<'a>) -> Result<Box<dyn Fixture + 'a>> + 'static,
    ) -> Self {
        Self::bare(point, Ok(Box::new(prepare)))
    }

    pub(crate) fn skipped(point: Point, skip: Skip) -> Self {
        Self::bare(point, Err(skip))
    }

    fn bare(point: Point, prepare: Result<Prepare, Skip>) -> Self {
        Self {
            point,
            budget: BUDGET,
            area_bytes: 0,
            shares_area: false,
            bytes_per_rank: None,
            prepare,
        }
    }

    /// Places it on one of its benchmark's [`Spec::axes`].
    pub fn on_axis(mut self, name: &str, value: impl ToString) -> Self {
        self.point.key.axes.insert(name.into(), value.to_string());
        self
    }

    /// Gives each flow `bytes` in the transport's buffer, at [`Context::local_area`] and
    /// [`Context::remote_area`].
    pub fn with_area(self, bytes: u64) -> Self {
        Self { area_bytes: bytes, ..self }
    }

    /// Waives it if there is a `reason`.
    pub fn unless(self, reason: Option<String>) -> Self {
        Self { prepare: reason.map(Skip::waived).map_or(self.prepare, Err), ..self }
    }
}

type Test = Box<dyn FnOnce(&Session) -> Result<()>>;

/// One pass/fail case.
pub struct Check {
    pub(crate) name: String,
    pub(crate) remark: Option<&'static str>,
    pub(crate) test: Result<Test, Skip>,
}

impl Check {
    /// It passes if `test` gives `Ok`.
    pub fn new(
        name: impl Into<String>,
        test: impl FnOnce(&Session) -> Result<()> + 'static,
    ) -> Self {
        Self { name: name.into(), remark: None, test: Ok(Box::new(test)) }
    }

    /// Adds what qualifies a pass.
    pub fn remarking(self, remark: Option<&'static str>) -> Self {
        Self { remark, ..self }
    }

    /// Waives it if there is a `reason`.
    pub fn unless(self, reason: Option<String>) -> Self {
        Self { test: reason.map(Skip::waived).map_or(self.test, Err), ..self }
    }
}
