//! Turns the events of a job into a report, a file and a progress bar.

use std::collections::BTreeMap;
use std::mem::take;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Result, bail};
use bench_defs::size;
use results::protocol::{Done, Event, Inventory};
use results::{Case, Key, Point, Record, Report, Run, Status, axes, text};

use super::coverage;
use super::launch::{Launch, Outcome};
use super::progress::Progress;
use super::saver::Saver;
use crate::exit::{Exit, Usage};
use crate::job_event::{Ending, JobEvent};
use crate::worker::VERSION;

pub struct Collector {
    pub report: Report,
    pub progress: Progress,
    /// The worker has delivered everything, whatever happens while it shuts down.
    pub delivered_all: bool,
    examined: Vec<Inventory>,
    saver: Option<Saver>,
    strict: bool,
    filter: Option<String>,
    allocated_hosts: u32,
    /// Work that has begun and not ended.
    points: BTreeMap<Key, Point>,
    cases: Vec<Case>,
    dropped: Vec<Key>,
}

impl Collector {
    pub fn new(launch: &Launch) -> Result<Self> {
        let saver =
            launch.output.as_ref().map(|path| Saver::new(path, launch.force)).transpose()?;
        let mut collector = Self {
            report: Report::default(),
            progress: Progress::new(launch.progress),
            delivered_all: false,
            examined: Vec::new(),
            saver,
            strict: launch.strict,
            filter: launch.request.filter.clone(),
            allocated_hosts: launch.allocation().map_or(0, |allocation| allocation.hosts),
            points: BTreeMap::new(),
            cases: Vec::new(),
            dropped: Vec::new(),
        };
        collector.record(Record::Run(Box::new(Run {
            tool: "linkgauge".into(),
            version: VERSION.into(),
            label: launch.label.clone(),
            started: SystemTime::now().duration_since(UNIX_EPOCH).ok().map(|t| t.as_secs_f64()),
            arguments: launch.arguments.clone(),
            ..Run::default()
        })));
        launch.notes.iter().for_each(|text| collector.record(Record::Note { text: text.clone() }));
        Ok(collector)
    }

    pub fn record(&mut self, record: Record) {
        let record = record.without_secrets();
        match &record {
            Record::Point(point) if point.status == Status::Waived => self.progress.skip(1),
            Record::Point(_) | Record::Case(_) => self.progress.advance(),
            _ => {}
        }
        self.saver.iter_mut().for_each(|saver| saver.append(&record));
        self.report.apply(record);
    }

    pub fn take(&mut self, job_event: JobEvent) {
        let JobEvent::Worker(event) = job_event else { return self.progress.tick() };
        match event {
            Event::Run(run) => {
                let Run { label, started, arguments, .. } = take(&mut self.report.run);
                self.record(Record::Run(Box::new(Run { label, started, arguments, ..*run })));
            }
            Event::Examined(inventory) => self.examined.push(*inventory),
            Event::Planned { total } => self.progress.plan(total),
            Event::Begin(points) => {
                self.points.extend(points.into_iter().map(|point| (point.key.clone(), point)));
                self.begin();
            }
            Event::BeginCases(cases) => {
                self.cases.extend(cases);
                self.begin();
            }
            Event::Point(point) => {
                let begun = self.points.remove(&point.key).is_some();
                let is_result =
                    point.status == Status::Ok || (begun && point.status == Status::Failed);
                self.deliver(Record::Point(point), is_result);
            }
            Event::Case(case) => {
                self.cases.retain(|begun| identity(begun) != identity(&case));
                let is_result = case.status != Status::Waived;
                self.deliver(Record::Case(case), is_result);
            }
            Event::Dropped(keys) => {
                self.progress.skip(keys.len());
                self.dropped.extend(keys);
            }
            Event::Warning(text) => self.record(Record::Warning { text }),
            Event::Note(text) => self.record(Record::Note { text }),
            Event::Finished => self.delivered_all = true,
            // The rank's own launcher has acted on these.
            Event::Joined { .. }
            | Event::Beat(_)
            | Event::Health(_)
            | Event::Hosts(_)
            | Event::Introduced
            | Event::Sent(_)
            | Event::WrongLauncher { .. }
            | Event::Refused { .. }
            | Event::Broken { .. } => {}
        }
    }

    /// A result is a figure, or a verdict on the data. The first one replaces an earlier run's file.
    fn deliver(&mut self, record: Record, is_result: bool) {
        self.record(record);
        if is_result {
            self.saver.iter_mut().for_each(Saver::commit);
        }
    }

    fn begin(&mut self) {
        if let Some(work) = self.under_way() {
            self.progress.begin(&work);
        }
    }

    /// Names the work that has begun and not ended.
    pub fn under_way(&self) -> Option<String> {
        let case = || self.cases.first().map(|case| format!("{}/{}", case.suite, case.name));
        let first = self.points.keys().next().map(describe).or_else(case)?;
        Some(match self.points.len() + self.cases.len() {
            1 => first,
            count => format!("{first} and {} more", count - 1),
        })
    }

    /// Fails the work under way, and gives the points among it as they were begun.
    pub fn fail_under_way(&mut self, reason: &str) -> Vec<Point> {
        let points: Vec<Point> = take(&mut self.points).into_values().collect();
        for point in &points {
            self.record(Record::Point(Box::new(point.clone().failed(reason))));
        }
        for case in take(&mut self.cases) {
            let reason = Some(reason.to_owned());
            self.record(Record::Case(Case { status: Status::Failed, reason, ..case }));
        }
        points
    }

    /// What a further start of the job is to leave out.
    pub fn done(&self) -> Done {
        let points = self.report.points.iter().map(|point| &point.key).chain(&self.dropped);
        let cases = self.report.cases.iter().map(identity);
        Done { points: points.cloned().collect(), cases: cases.collect() }
    }

    pub fn finish(mut self, ending: &Ending) -> Result<Outcome> {
        if self.report.statuses().next().is_none() {
            let refusal = match (ending, &self.filter) {
                (Ending::Refused(text), _) => Some(text.clone()),
                (Ending::Finished, Some(filter)) => {
                    Some(format!("no case matches --filter {filter:?}"))
                }
                _ => None,
            };
            if let Some(text) = refusal {
                self.saver.into_iter().for_each(Saver::withdraw);
                bail!(Usage(text));
            }
        }
        if let Some(path) = self.saver.as_ref().and_then(Saver::unchanged) {
            let path = path.display();
            self.progress.say(format_args!("{path} is unchanged, as this run measured nothing"));
        }
        let interrupted = matches!(ending, Ending::Interrupted(_));
        if let Some(fault) = ending.fault() {
            let text = self.under_way().map_or(fault.clone(), |work| format!("{work}: {fault}"));
            // Work that the user cut short has not failed.
            if !interrupted {
                self.fail_under_way(&fault);
            }
            self.record(Record::Error { text });
        } else {
            self.fail_under_way("the worker began this and never reported on it");
        }
        if let Some(text) = coverage::note(&self.report, self.allocated_hosts) {
            self.record(Record::Note { text });
        }
        self.note_write_fault();
        self.record(Record::Findings {
            findings: results::analysis::analyse(&self.report).findings,
        });
        self.record(Record::End { complete: self.delivered_all });
        self.note_write_fault();
        Ok(Outcome { exit: self.exit(), report: self.report, examined: self.examined, interrupted })
    }

    fn note_write_fault(&mut self) {
        if let Some(fault) = self.saver.as_mut().and_then(Saver::take_fault) {
            self.record(Record::Error { text: fault.to_string() });
        }
    }

    fn exit(&self) -> Exit {
        let forbidden = self.strict && self.report.has(Status::Waived);
        if forbidden { Exit::Failed } else { self.report.status().into() }
    }
}

fn identity(case: &Case) -> (String, String, u32) {
    (case.suite.clone(), case.name.clone(), case.rank)
}

fn describe(key: &Key) -> String {
    let Key { benchmark, op, origin, target, .. } = key;
    let place = match (&key.source, &key.destination) {
        (Some(source), Some(destination)) => format!("{source} to {destination} on PE {origin}"),
        _ if origin == target || key.is_group() => text::place(key),
        _ => format!("PE {origin} to PE {target}"),
    };
    let work = format!("{benchmark} {op} {}", size::format(key.size_bytes));
    let declared = axes::declared([key]).into_iter().map(|axis| axis.phrase(key));
    text::terminal(&text::words([work].into_iter().chain(declared).chain([place])))
}
