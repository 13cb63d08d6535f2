//! The `--output` file. A write that fails is remembered, and the run goes on.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use results::Record;
use results::store::{Journal, WriteError};

enum State {
    /// The file holds an earlier result, which a request that is refused must not cost.
    Holding(Vec<Record>),
    Open(Journal),
    Closed,
}

pub struct Saver {
    path: PathBuf,
    state: State,
    /// The file was not there before.
    new: bool,
    fault: Option<WriteError>,
}

impl Saver {
    /// Fails if the file cannot be written, or exists and may not be overwritten.
    pub fn new(path: &Path, force: bool) -> Result<Self> {
        let new = path.symlink_metadata().is_err();
        let state = if force && path.is_file() {
            let writable = File::options().append(true).open(path);
            writable.with_context(|| format!("cannot write {}", path.display()))?;
            State::Holding(Vec::new())
        } else {
            State::Open(Journal::create(path, force)?)
        };
        Ok(Self { path: path.to_owned(), state, new, fault: None })
    }

    pub fn append(&mut self, record: &Record) {
        match &mut self.state {
            State::Holding(records) => records.push(record.clone()),
            State::Open(journal) => self.fault = self.fault.take().or(journal.append(record).err()),
            State::Closed => {}
        }
    }

    /// The request has been accepted, so an earlier result may now be overwritten.
    pub fn commit(&mut self) {
        let State::Holding(records) = &mut self.state else { return };
        let records = std::mem::take(records);
        (self.state, self.fault) = match Journal::create(&self.path, true) {
            Ok(journal) => (State::Open(journal), None),
            Err(fault) => (State::Closed, Some(fault)),
        };
        records.iter().for_each(|record| self.append(record));
    }

    /// Nothing was measured, and a file left behind would only stand in the way of the next try.
    pub fn withdraw(self) {
        if self.new {
            let _ = fs::remove_file(self.path);
        }
    }

    /// The first write that failed since this was last asked.
    pub fn take_fault(&mut self) -> Option<WriteError> {
        self.fault.take()
    }
}
