//! Opens any file that holds measurements: a result of ours, or another tool's log.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::Report;
use crate::logs::{self, LogError};
use crate::store::{self, ReadError};

/// Why a file was refused. The caller adds the file's name.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Result(#[from] ReadError),
    #[error(transparent)]
    Log(#[from] LogError),
}

/// One report for each launch in the file, and at least one. Only a log can hold several.
pub fn open(path: &Path) -> Result<Vec<Report>, OpenError> {
    let mut file = File::open(path)?;
    // A pipe can be read only once, so its start is kept for whichever reader it is meant for.
    let mut start = Vec::new();
    (&mut file).take(4096).read_to_end(&mut start)?;
    let no_result = matches!(store::read_from(&start[..]), Err(ReadError::NotAResult));
    if no_result || logs::is_json(&start) {
        Ok(logs::read(start.chain(file))?)
    } else if file.metadata()?.is_file() {
        Ok(vec![store::read(path)?])
    } else {
        Ok(vec![store::read_from(start.chain(file))?])
    }
}
