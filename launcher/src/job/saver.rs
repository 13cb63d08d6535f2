//! The `--output` file. A write that fails is remembered, and the run goes on.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use results::Record;
use results::store::{Journal, WriteError};

enum State {
    /// The file holds an earlier result, which stays until this run has one of its own.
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
        let cannot_write = || format!("cannot write {}", path.display());
        let new = !path.exists();
        let state = if let Some(stream) = stream(path).with_context(cannot_write)? {
            State::Open(Journal::start(stream, path)?)
        } else if force && path.is_file() {
            File::options().append(true).open(path).with_context(cannot_write)?;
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

    /// This run has a result, which now replaces the earlier one.
    pub fn commit(&mut self) {
        let State::Holding(records) = &self.state else { return };
        self.state = match replace(&self.path, records) {
            Ok(journal) => State::Open(journal),
            Err(fault) => {
                self.fault = Some(fault);
                State::Closed
            }
        };
    }

    /// The file, if it still holds the earlier result because this run has none.
    pub fn unchanged(&self) -> Option<&Path> {
        matches!(self.state, State::Holding(_)).then_some(&self.path)
    }

    /// Nothing was measured, and a file left behind would only stand in the way of the next try.
    pub fn withdraw(self) {
        if self.new {
            let _ = self.path.canonicalize().and_then(fs::remove_file);
        }
    }

    /// The first write that failed since this was last asked.
    pub fn take_fault(&mut self) -> Option<WriteError> {
        self.fault.take()
    }
}

/// Opens `path` if it is a pipe, a terminal or a file that the shell has opened, such as a job's log
/// behind `/dev/stdout`. These are added to, and never emptied.
fn stream(path: &Path) -> io::Result<Option<File>> {
    let Ok(target) = path.metadata() else { return Ok(None) };
    let is_target = |file: Metadata| file.dev() == target.dev() && file.ino() == target.ino();
    for own in [io::stdout().as_fd(), io::stderr().as_fd()] {
        // A duplicate shares the position, so that the table does not overwrite the records.
        let own = File::from(own.try_clone_to_owned()?);
        if !target.file_type().is_char_device() && own.metadata().is_ok_and(is_target) {
            return Ok(Some(own));
        }
    }
    let inherited = path.starts_with("/dev/fd") || path.starts_with("/proc/self/fd");
    let is_stream =
        inherited || target.file_type().is_fifo() || target.file_type().is_char_device();
    is_stream.then(|| File::options().append(true).open(path)).transpose()
}

/// Writes `records` to a draft, which then takes the place of the file that `path` leads to. So a
/// full disk or a kill leaves the earlier result whole.
fn replace(path: &Path, records: &[Record]) -> Result<Journal, WriteError> {
    let fault = |cause| WriteError::Io { path: path.to_owned(), cause };
    let fill = |mut journal: Journal| {
        records.iter().try_for_each(|record| journal.append(record)).map(|()| journal)
    };
    // For a file in a folder that is not the user's, or one that is mounted into a container.
    let in_place = || fill(Journal::create(path, true)?);

    let Ok(target) = path.canonicalize() else { return in_place() };
    let folder = target.parent().unwrap_or(&target);
    let (file, draft) = match tempfile::Builder::new().prefix(".linkgauge-").tempfile_in(folder) {
        Ok(draft) => draft.into_parts(),
        Err(e)
            if matches!(e.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem) =>
        {
            return in_place();
        }
        Err(cause) => return Err(fault(cause)),
    };
    // Not every user may give a file away, and not every file system has modes.
    let earlier = target.metadata().map_err(fault)?;
    let _ = fchown(&file, Some(earlier.uid()), Some(earlier.gid()));
    let _ = file.set_permissions(earlier.permissions());
    let journal = fill(Journal::start(file, path)?)?;
    match draft.persist(&target) {
        Ok(()) => Ok(journal),
        Err(_) => in_place(),
    }
}
