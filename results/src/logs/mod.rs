//! Other tools' output as it lies in a job log, read into linkgauge's own records.

mod found;
mod job;
mod lines;
mod number;
mod nvbandwidth;
mod osu;
mod perftest;
mod table;
#[cfg(test)]
mod tests;

use std::io::{self, Read};

use self::found::Found;
use self::job::Foreign;
use self::lines::Line;
pub(crate) use self::nvbandwidth::is_json as is_nvbandwidth_json;
use crate::Report;

/// With the limit on a line, this bounds the memory that a log can take.
const MAX_POINTS: usize = 200_000;

#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("line {0} is longer than {mib} MiB, so this is no result and no log", mib = lines::MAX_LINE >> 20)]
    LongLine(u64),
    #[error("it holds more than {MAX_POINTS} points; split it")]
    TooManyPoints,
    #[error(
        "it does not say what it measured: ucx_perftest's CSV names neither the test nor the size. \
         Measure with `linkgauge run --transport ucx` instead"
    )]
    UcxPerftest,
    #[error(
        "it does not say what it measured: it is no linkgauge result (as --output saves one), and \
         holds no titled table of NVSHMEM perftest, OSU or nvbandwidth"
    )]
    Unrecognised,
    #[error("it holds no measurement that can be read. {0}")]
    NothingMeasured(String),
}

/// One tool's output, recognised a line at a time among whatever else the job printed.
trait Reader {
    /// Returns whether the line shows that this tool is the one now printing.
    fn read(&mut self, line: &Line, found: &mut Found) -> bool;
    /// Ends whatever table is open.
    fn close(&mut self, found: &mut Found);
}

/// Gives one report a launch, and at least one. A point that the log repeats starts a new launch.
pub fn read(source: impl Read) -> Result<Vec<Report>, LogError> {
    let mut readers: [&mut dyn Reader; 4] = [
        &mut osu::Osu::default(),
        &mut perftest::Perftest::default(),
        &mut nvbandwidth::Text::default(),
        &mut nvbandwidth::Json::default(),
    ];
    let mut found = Found::default();
    let mut ucx_csv = false;
    lines::for_each(source, |line| {
        let printing = readers.iter_mut().position(|reader| reader.read(line, &mut found));
        let foreign = if printing.is_none() { job::foreign(line.text) } else { None };
        if printing.is_some() || foreign.is_some() {
            let others = readers.iter_mut().enumerate().filter(|(at, _)| Some(*at) != printing);
            others.for_each(|(_, reader)| reader.close(&mut found));
        }
        match foreign {
            Some(Foreign::Tool(tool)) => {
                found.note(format!("The output of {tool} is left out: linkgauge cannot read it."));
            }
            Some(Foreign::Table) if found.points() > 0 => {
                found.note("Another program's table is left out.");
            }
            _ => {}
        }
        ucx_csv |= line.text.contains("percentile_lat");
        if job::failed(line.text) {
            found.job_failed(line);
        }
        if found.points() > MAX_POINTS { Err(LogError::TooManyPoints) } else { Ok(()) }
    })?;
    readers.iter_mut().for_each(|reader| reader.close(&mut found));
    let remarks =
        Vec::from_iter(found.notes.first().into_iter().chain(found.warnings.first()).cloned());
    match found.points() {
        0 if ucx_csv => Err(LogError::UcxPerftest),
        0 if remarks.is_empty() => Err(LogError::Unrecognised),
        0 => Err(LogError::NothingMeasured(remarks.join(" "))),
        1..=MAX_POINTS => Ok(found.into_reports()),
        _ => Err(LogError::TooManyPoints),
    }
}
