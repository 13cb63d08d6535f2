//! Whether a job is started again after a crash, and what it then leaves out.

use std::collections::BTreeSet;

use bench_defs::{Scope, size};
use results::{Key, Point, Record, Status};

use super::collector::Collector;
use super::launch::Launch;
use crate::job_event::Ending;
use crate::signals;

pub const MAX_RESTARTS: u32 = 20;

/// Crashes in a row, with no good result between them, that show that the rest would crash too.
const MAX_FRUITLESS: u32 = 5;

#[derive(Default)]
pub struct Restarts {
    count: u32,
    fruitless: u32,
    /// The results, and the good ones among them, as of the last crash.
    results: usize,
    good: usize,
    /// The sweeps that have crashed once, as keys of size 0.
    crashed: BTreeSet<Key>,
}

impl Restarts {
    /// True if the job is to be started again. The crash has then been recorded.
    pub fn recover(&mut self, ending: &Ending, launch: &Launch, collector: &mut Collector) -> bool {
        let Ending::Crashed(cause) = ending else { return false };
        let work = collector.under_way();
        // No work was under way and none has ended since the last start, so a new one would crash alike.
        let stuck = work.is_none() && collector.report.statuses().count() == self.results;
        if stuck || collector.delivered_all || signals::received().is_some() {
            return false;
        }
        let good = collector.report.statuses().filter(|&status| status == Status::Ok).count();
        self.fruitless = if good > self.good { 1 } else { self.fruitless + 1 };
        self.count += 1;
        if self.count > MAX_RESTARTS || self.fruitless >= MAX_FRUITLESS {
            let text = format!("the job crashed {} times, and was not started again", self.count);
            collector.record(Record::Error { text });
            return false;
        }

        let text = work.as_ref().map_or(cause.clone(), |work| format!("{work}: {cause}"));
        collector.progress.say(format_args!("{text}; starting the job again for the rest"));
        if work.is_none() {
            collector.record(Record::Error { text });
        }
        for point in collector.fail_under_way(cause) {
            if !self.crashed.insert(point.key.curve()) {
                abandon_sweep(&point, cause, launch, collector);
            }
        }
        collector.record(Record::Note { text: "the job was started again after a crash".into() });
        self.results = collector.report.statuses().count();
        self.good = good;
        true
    }
}

/// Fails the larger sizes of a sweep that has crashed twice, sparing a start for each.
fn abandon_sweep(point: &Point, cause: &str, launch: &Launch, collector: &mut Collector) {
    // Benchmarks within one PE choose among the sizes themselves.
    let spec = launch.catalogue().and_then(|catalogue| catalogue.benchmark(&point.key.benchmark));
    let Some(spec) = spec.filter(|spec| spec.scope != Scope::Pe) else { return };
    let last = size::format(point.key.size_bytes);
    let reason = format!("not run, since two smaller sizes crashed; at {last}, {cause}");
    for size_bytes in
        launch.request.sizes(spec.sizes).into_iter().filter(|&s| s > point.key.size_bytes)
    {
        let larger = Point { key: Key { size_bytes, ..point.key.clone() }, ..point.clone() };
        collector.record(Record::Point(Box::new(larger.failed(&reason))));
    }
}
