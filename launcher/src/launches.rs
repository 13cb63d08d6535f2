//! What `campaign` and `run --launches` share: making one launch after another, each into a file.
//!
//! Every file appears whole or not at all, so a launch is done exactly if its file is there.

mod progress;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use results::store::{self, Journal};
use results::{Record, Report, Status};
use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;

pub use self::progress::Progress;
use crate::job::Launch;
use crate::output::say;
use crate::signals;

pub const MOST: usize = 10_000;

/// Runs `command`. `None` if a signal cut that short.
pub fn make(command: &Launch) -> Result<Option<Report>> {
    if signals::received().is_some() {
        return Ok(None);
    }
    let outcome = command.run();
    // The signal may reach the job first, and look like a crash.
    if signals::received().is_some() {
        return Ok(None);
    }
    let mut outcome = outcome?;
    // A launch has no exit code of its own, so what `--strict` finds must go into its result.
    if command.strict && outcome.report.has(Status::Waived) {
        outcome.report.errors.push("points were waived, which --strict forbids".into());
    }
    Ok((!outcome.interrupted).then_some(outcome.report))
}

pub fn say_if_resuming(done: usize, all: usize) {
    if done > 0 {
        say(format_args!("resuming: {done} of {all} launches are done"));
    }
}

/// Makes the folder, and holds it until the file is dropped. `user` is what else might hold it.
pub fn lock(folder: &Path, user: &str) -> Result<File> {
    let shown = folder.display();
    let lock = fs::create_dir_all(folder).and_then(|()| File::open(folder));
    let lock = lock.with_context(|| format!("cannot use the folder {shown}"))?;
    // Any other error is from a file system without locks, as some clusters have.
    let busy = flock(&lock, FlockOperation::NonBlockingLockExclusive) == Err(Errno::WOULDBLOCK);
    ensure!(!busy, "another {user} is running in {shown}");
    Ok(lock)
}

/// `index` counts from 0, and the file's number from 1.
pub fn file(folder: &Path, index: usize) -> PathBuf {
    folder.join(format!("launch-{:03}.jsonl", index + 1))
}

pub fn save(file: &Path, report: &Report) -> Result<()> {
    let Report { run, points, warnings, notes, errors, complete, .. } = report.clone();
    let mut records = vec![Record::Run(Box::new(run))];
    records.extend(points.into_iter().map(|point| Record::Point(Box::new(point))));
    records.extend(warnings.into_iter().map(|text| Record::Warning { text }));
    records.extend(notes.into_iter().map(|text| Record::Note { text }));
    records.extend(errors.into_iter().map(|text| Record::Error { text }));
    records.push(Record::End { complete });
    whole(file, |draft| {
        let mut journal = Journal::create(draft, true)?;
        Ok(records.iter().try_for_each(|record| journal.append(record))?)
    })
}

pub fn read(file: &Path) -> Result<Report> {
    store::read(file).with_context(|| {
        format!("cannot read {} (remove it to have it launched again)", file.display())
    })
}

/// Has `write` fill a hidden file, which then takes the name `path`.
pub fn whole(path: &Path, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let draft = path.with_file_name(".linkgauge-draft");
    let finish = || File::open(&draft)?.sync_all().and_then(|()| fs::rename(&draft, path));
    let written = write(&draft).and_then(|()| Ok(finish()?));
    written.with_context(|| format!("cannot write {}", path.display()))
}
