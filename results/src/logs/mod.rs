//! Other tools' output as it lies in a job log, read into linkgauge's own records.

pub(crate) mod collective;
mod error;
mod found;
mod ib;
mod imb;
mod job;
mod lines;
pub(crate) mod names;
mod nccl;
mod number;
mod nvbandwidth;
mod osu;
mod perftest;
pub(crate) mod remarks;
mod table;
#[cfg(test)]
mod tests;
mod ucx;

use std::io::Read;

pub use self::error::LogError;
use self::error::MAX_POINTS;
use self::found::{Found, Reader};
use self::job::Foreign;
use crate::Report;

/// Whether a file that begins with `start` is another tool's JSON.
pub(crate) fn is_json(start: &[u8]) -> bool {
    nvbandwidth::is_json(start) || nccl::is_json(start)
}

/// Gives one report a launch, and at least one. A point that the log repeats starts a new launch.
pub fn read(mut source: impl Read) -> Result<Vec<Report>, LogError> {
    let mut start = Vec::new();
    (&mut source).take(256).read_to_end(&mut start)?;
    let source = start.chain(source);
    let mut found = Found::default();
    if nccl::is_json(&start) {
        nccl::read_json(source, &mut found)?;
    } else {
        read_lines(source, &mut found)?;
    }
    let remarks =
        Vec::from_iter(found.notes.first().into_iter().chain(found.warnings.first()).cloned());
    match found.points() {
        0 if remarks.is_empty() => Err(LogError::Unrecognised),
        0 => Err(LogError::NothingMeasured(remarks.join(" "))),
        1..=MAX_POINTS => Ok(found.into_reports()),
        _ => Err(LogError::TooManyPoints),
    }
}

fn read_lines(source: impl Read, found: &mut Found) -> Result<(), LogError> {
    let mut readers: [&mut dyn Reader; 8] = [
        &mut osu::Osu::default(),
        &mut nccl::Text::default(),
        &mut ib::Ib::default(),
        &mut imb::Imb::default(),
        &mut ucx::Ucx::default(),
        &mut perftest::Perftest::default(),
        &mut nvbandwidth::Text::default(),
        &mut nvbandwidth::Json::default(),
    ];
    let mut ucx_csv = false;
    lines::for_each(source, |line| {
        let printing = readers.iter_mut().position(|reader| reader.read(line, found));
        let foreign = if printing.is_none() { job::foreign(line.text) } else { None };
        if printing.is_some() || foreign.is_some() {
            let others = readers.iter_mut().enumerate().filter(|(at, _)| Some(*at) != printing);
            others.for_each(|(_, reader)| reader.close(found));
        }
        match foreign {
            Some(Foreign::Tool(tool)) => {
                found.note(format!("A table of {tool} is left out: it does not name its test."));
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
    readers.iter_mut().for_each(|reader| reader.close(found));
    if ucx_csv && found.points() == 0 { Err(LogError::UcxPerftest) } else { Ok(()) }
}
