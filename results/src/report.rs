//! A whole result, and the records that build it up one line at a time.

use bincode::{Decode, Encode};
use serde::{Deserialize, Serialize};

use crate::qualification::Qualification;
use crate::{Finding, Point, Run, Status};

/// The version of the result format that this build writes.
pub const FORMAT: u32 = 1;

/// One pass/fail case of `linkgauge check`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct Case {
    pub suite: String,
    pub name: String,
    pub rank: u32,
    pub status: Status,
    /// Why it failed or was waived; for a pass, anything that qualifies it.
    pub reason: Option<String>,
    pub seconds: f64,
}

/// One line of a result file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "record", rename_all = "snake_case")]
pub enum Record {
    /// Always the first line.
    Header {
        format: u32,
    },
    /// The set-up. A later one replaces an earlier one, as more becomes known.
    Run(Box<Run>),
    Point(Box<Point>),
    Case(Case),
    /// Something that bears on how far the numbers can be trusted.
    Warning {
        text: String,
    },
    /// Something that was done or left out, and why.
    Note {
        text: String,
    },
    /// A fault that belongs to no point, such as a hang during start-up.
    Error {
        text: String,
    },
    /// What the points show. It is stored in the end record, and a reader works it out afresh.
    Findings {
        findings: Vec<Finding>,
    },
    /// The verdict of `qualify`.
    Qualification(Box<Qualification>),
    /// The last line. `complete` is false if the run was cut short.
    End {
        complete: bool,
    },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    pub complete: bool,
    pub run: Run,
    pub points: Vec<Point>,
    pub cases: Vec<Case>,
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
    pub errors: Vec<String>,
    pub qualification: Option<Box<Qualification>>,
}

impl Report {
    pub fn apply(&mut self, record: Record) {
        // A job that is started again repeats its remarks.
        let once = |texts: &mut Vec<String>, text: String| {
            if !texts.contains(&text) {
                texts.push(text);
            }
        };
        match record {
            Record::Run(run) => self.run = *run,
            Record::Point(point) => self.points.push(*point),
            Record::Case(case) => self.cases.push(case),
            Record::Warning { text } => once(&mut self.warnings, text),
            Record::Note { text } => once(&mut self.notes, text),
            Record::Error { text } => once(&mut self.errors, text),
            Record::Qualification(qualification) => self.qualification = Some(qualification),
            Record::Header { .. } | Record::Findings { .. } => {}
            Record::End { complete } => self.complete = complete,
        }
    }

    /// Those of its points, then those of its cases.
    pub fn statuses(&self) -> impl Iterator<Item = Status> {
        let points = self.points.iter().map(|point| point.status);
        points.chain(self.cases.iter().map(|case| case.status))
    }

    pub fn has(&self, status: Status) -> bool {
        self.statuses().any(|other| other == status)
    }

    /// `Failed` if anything failed or is missing, `Waived` if nothing could run, or else `Ok`.
    pub fn status(&self) -> Status {
        if !self.complete || !self.errors.is_empty() || self.has(Status::Failed) {
            Status::Failed
        } else if self.has(Status::Ok) {
            Status::Ok
        } else {
            Status::Waived
        }
    }
}
