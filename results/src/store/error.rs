//! Why a file is refused.

use std::io;

use super::limits::MAX_DAMAGED_LINES;
use crate::FORMAT;

/// Why a file was refused. The caller adds the file's name.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the file is empty")]
    Empty,
    /// It does not begin as JSON does, so it may yet be another tool's log.
    #[error("it is not a linkgauge result")]
    NotAResult,
    #[error("it has format {0}, and this linkgauge reads format {FORMAT}: use a newer linkgauge")]
    Newer(u64),
    #[error("it cannot be read as a linkgauge result: {0}")]
    Document(serde_json::Error),
    #[error("its first line is not the header record that gives its format")]
    NoHeader,
    #[error("a second result begins on line {0}: keep each in a file of its own")]
    SecondResult(u64),
    #[error("it is too damaged to trust: over {MAX_DAMAGED_LINES} lines are no records")]
    Damaged,
}

pub(super) fn check_format(format: u64) -> Result<(), ReadError> {
    match format {
        0 => Err(ReadError::NotAResult),
        newer if newer > FORMAT.into() => Err(ReadError::Newer(newer)),
        _ => Ok(()),
    }
}
