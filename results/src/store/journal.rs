//! Appends records to a JSON Lines file, so that a killed job keeps what it has measured.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::limits::MAX_LINE_BYTES;
use crate::{FORMAT, Finding, Record};

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error("{} exists: name another file, or add --force to overwrite it", .0.display())]
    Exists(PathBuf),
    #[error("cannot write {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
}

/// The end record as it is stored, with a count by which the reader notices a lost line.
#[derive(Serialize)]
#[serde(tag = "record", rename = "end")]
struct End {
    complete: bool,
    results: u64,
    /// These have no lines of their own, which earlier readers of format 1 would take for damage.
    #[serde(skip_serializing_if = "Option::is_none")]
    findings: Option<Vec<Finding>>,
}

#[derive(Debug)]
pub struct Journal {
    file: File,
    path: PathBuf,
    /// The points and cases handed in so far.
    results: u64,
    /// Kept for the end record.
    findings: Option<Vec<Finding>>,
    /// The last write failed, and may have left part of a line.
    torn: bool,
}

impl Journal {
    /// Creates the file and writes its header, which shows before any measuring that it can be done.
    pub fn create(path: &Path, force: bool) -> Result<Self, WriteError> {
        let opened = if force { File::create(path) } else { File::create_new(path) };
        let file = opened.map_err(|cause| match cause.kind() {
            io::ErrorKind::AlreadyExists => WriteError::Exists(path.into()),
            _ => WriteError::Io { path: path.into(), cause },
        })?;
        let journal = Self::start(file, path);
        if journal.is_err() && !force {
            // Our empty file would only make the next try fail as well.
            let _ = std::fs::remove_file(path);
        }
        journal
    }

    /// Writes the header to a file that is already open. Errors name it as `path`.
    pub fn start(file: File, path: &Path) -> Result<Self, WriteError> {
        let mut journal =
            Self { file, path: path.to_owned(), results: 0, findings: None, torn: false };
        journal.write(&Record::Header { format: FORMAT }).map(|()| journal)
    }

    /// Hands one line to the operating system. The header is there already, and is not repeated.
    pub fn append(&mut self, record: &Record) -> Result<(), WriteError> {
        self.results += u64::from(matches!(record, Record::Point(_) | Record::Case(_)));
        match record {
            Record::Header { .. } => Ok(()),
            Record::Findings { findings } => {
                // Readers refuse a longer line, and `show` finds these again.
                let fits = serde_json::to_vec(findings)
                    .is_ok_and(|text| (text.len() as u64) < MAX_LINE_BYTES / 2);
                self.findings = fits.then(|| findings.clone());
                Ok(())
            }
            &Record::End { complete } => {
                let findings = self.findings.take();
                self.write(&End { complete, results: self.results, findings })?;
                // A network file system reports a full disk only now. A pipe cannot be synced.
                match self.file.sync_data() {
                    Err(cause) if cause.kind() != io::ErrorKind::InvalidInput => {
                        Err(self.error(cause))
                    }
                    _ => Ok(()),
                }
            }
            other => self.write(other),
        }
    }

    fn write(&mut self, record: &impl Serialize) -> Result<(), WriteError> {
        let mut line = if self.torn { vec![b'\n'] } else { Vec::new() };
        serde_json::to_writer(&mut line, record).map_err(|cause| self.error(cause.into()))?;
        line.push(b'\n');
        let written = self.file.write_all(&line);
        self.torn = written.is_err();
        written.map_err(|cause| self.error(cause))
    }

    fn error(&self, cause: io::Error) -> WriteError {
        WriteError::Io { path: self.path.clone(), cause }
    }
}
