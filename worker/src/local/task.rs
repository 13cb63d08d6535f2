//! What a benchmark or a check suite hands back to be run.

use std::rc::Rc;

use anyhow::Result;
use bench_defs::Suite;
use results::{Case, Point, Status};

use super::pe::Pe;
use super::turns;

/// Takes a point, and gives it back with its figures. An error fails it.
type Measure = Box<dyn FnOnce(&Pe, Point) -> Result<Point>>;
type Test = Box<dyn FnOnce(&Pe) -> Result<()>>;

/// One point of a benchmark.
pub struct Task {
    point: Point,
    /// Or why it is waived.
    work: Result<Measure, String>,
}

impl Task {
    pub fn new(point: Point, work: impl FnOnce(&Pe, Point) -> Result<Point> + 'static) -> Self {
        Self { point, work: Ok(Box::new(work)) }
    }

    pub fn waived(point: Point, reason: String) -> Self {
        Self { point, work: Err(reason) }
    }

    pub fn on(self, pe: Rc<Pe>) -> turns::Task<Point> {
        let work = move |point: Point| match self.work {
            Ok(work) => {
                work(&pe, point.clone()).unwrap_or_else(|error| point.failed(format!("{error:#}")))
            }
            Err(reason) => point.waived(reason),
        };
        turns::Task { item: self.point, work: Box::new(work) }
    }
}

/// One case of a check suite.
pub struct Check {
    name: String,
    /// What qualifies a pass.
    remark: Option<&'static str>,
    /// Or why it is waived.
    work: Result<Test, String>,
}

impl Check {
    pub fn new(name: impl Into<String>, work: impl FnOnce(&Pe) -> Result<()> + 'static) -> Self {
        Self { name: name.into(), remark: None, work: Ok(Box::new(work)) }
    }

    pub fn remarking(self, remark: Option<&'static str>) -> Self {
        Self { remark, ..self }
    }

    pub fn unless(self, waiver: Option<String>) -> Self {
        Self { work: waiver.map_or(self.work, Err), ..self }
    }

    pub fn on(self, pe: Rc<Pe>, suite: Suite) -> turns::Task<Case> {
        let item = Case {
            suite,
            name: self.name,
            rank: pe.rank,
            status: Status::Failed,
            reason: None,
            seconds: 0.0,
        };
        let work = move |case: Case| {
            let start = std::time::Instant::now();
            let (status, reason) = match self.work.map(|work| work(&pe)) {
                Ok(Ok(())) => (Status::Ok, self.remark.map(String::from)),
                Ok(Err(error)) => (Status::Failed, Some(format!("{error:#}"))),
                Err(reason) => (Status::Waived, Some(reason)),
            };
            Case { status, reason, seconds: start.elapsed().as_secs_f64(), ..case }
        };
        turns::Task { item, work: Box::new(work) }
    }
}
