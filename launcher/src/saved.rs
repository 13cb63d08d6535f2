//! The results in a folder and in those within it.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::{fs, thread};

use anyhow::{Context, Result};
use results::OpenError;
use results::logs::LogError;
use results::store::ReadError;

pub const MANIFEST: &str = "campaign.json";

/// A file with one of these endings and no measurement is a launch that died early.
const LAUNCH_EXTENSIONS: [&str; 4] = ["jsonl", "json", "log", "out"];

/// Each holds a whole result in memory.
const MOST_READERS: usize = 8;

pub fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

/// What `folder` holds, by name, less what is hidden.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = entries.with_context(|| cannot_read(folder))?;
    let hidden = |path: &Path| path.file_name().is_some_and(|n| n.as_encoded_bytes()[0] == b'.');
    entries.retain(|path| !hidden(path));
    entries.sort();
    Ok(entries)
}

/// The files at any depth. A link to a folder may lead in a circle, and opening a pipe would wait
/// for ever, so neither is among them.
pub fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for path in entries(folder)? {
        let is_special = path.metadata().is_ok_and(|metadata| !metadata.is_file());
        if path.is_dir() && !path.is_symlink() {
            found.append(&mut files(&path)?);
        } else if !is_special && !path.ends_with(MANIFEST) {
            found.push(path);
        }
    }
    Ok(found)
}

/// Has `read` read the files on several threads, and hands each to `take` in their order.
pub fn read_each<'a, T: Send>(
    files: &'a [PathBuf],
    read: impl Fn(&Path) -> T + Sync,
    mut take: impl FnMut(&'a Path, T),
) {
    let readers = thread::available_parallelism().map_or(1, NonZero::get).min(MOST_READERS);
    let read = &read;
    thread::scope(|scope| {
        let start = |reader: usize| {
            let (sender, receiver) = mpsc::sync_channel(1);
            let mut share = files.iter().skip(reader).step_by(readers);
            scope.spawn(move || share.all(|file| sender.send(read(file)).is_ok()));
            receiver
        };
        let receivers = Vec::from_iter((0..readers).map(start));
        for (file, receiver) in files.iter().zip(receivers.iter().cycle()) {
            take(file, receiver.recv().expect("a reader sends each of its files"));
        }
    });
}

/// The same, for a caller that keeps them all.
pub fn read_all<T: Send>(files: &[PathBuf], read: impl Fn(&Path) -> T + Sync) -> Vec<T> {
    let mut all = Vec::new();
    read_each(files, read, |_, one| all.push(one));
    all
}

pub fn holds_no_measurement(error: &OpenError) -> bool {
    matches!(
        error,
        OpenError::Result(ReadError::Empty)
            | OpenError::Log(LogError::Unrecognised | LogError::NothingMeasured(_))
    )
}

pub fn is_named_as_launch(file: &Path) -> bool {
    LAUNCH_EXTENSIONS.iter().any(|ending| file.extension() == Some(ending.as_ref()))
}

/// Whether the file was never meant for a result, as a README or a report was not.
pub fn is_bystander(file: &Path, error: &OpenError) -> bool {
    holds_no_measurement(error) && !is_named_as_launch(file)
}
