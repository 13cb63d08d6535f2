//! Other tools' output as it lies in a job log, read into linkgauge's own records.

mod error;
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

use std::io::Read;

pub use self::error::LogError;
use self::error::MAX_POINTS;
use self::found::{Found, Reader};
use self::job::Foreign;
pub(crate) use self::nvbandwidth::is_json as is_nvbandwidth_json;
use crate::Report;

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
