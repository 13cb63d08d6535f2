//! Other tools' output as it lies in a job log, read into linkgauge's own records.

mod found;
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
use self::lines::Line;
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
    let mut readers: [&mut dyn Reader; 3] = [
        &mut osu::Osu::default(),
        &mut perftest::Perftest::default(),
        &mut nvbandwidth::Nvbandwidth::default(),
    ];
    let mut found = Found::default();
    let mut ucx_perftest = false;
    lines::for_each(source, |line| {
        let printing = readers.iter_mut().position(|reader| reader.read(line, &mut found));
        // ucx_perftest's rows start with a count and a time, as OSU's do.
        let csv = line.text.contains("percentile_lat");
        let foreign = csv || line.text.contains("# iterations");
        ucx_perftest |= csv;
        if printing.is_some() || foreign {
            let others = readers.iter_mut().enumerate().filter(|(at, _)| Some(*at) != printing);
            others.for_each(|(_, reader)| reader.close(&mut found));
        }
        if foreign {
            found.note("ucx_perftest's output is left out.");
        } else if line.text.contains("*** ") && line.text.contains(" CANCELLED AT ") {
            found.cut_short("The Slurm job");
        }
        if found.points > MAX_POINTS { Err(LogError::TooManyPoints) } else { Ok(()) }
    })?;
    readers.iter_mut().for_each(|reader| reader.close(&mut found));
    match found.warnings.first().or(found.notes.first()) {
        _ if found.points > 0 => Ok(found.into_reports()),
        _ if ucx_perftest => Err(LogError::UcxPerftest),
        Some(remark) => Err(LogError::NothingMeasured(remark.clone())),
        None => Err(LogError::Unrecognised),
    }
}
