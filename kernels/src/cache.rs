//! Compiled kernels on disk.
//!
//! There is no lock, so no rank can wait for another. Ranks that start together each compile, and
//! each renames a whole file into place. Whatever goes wrong here only costs a compilation.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

pub struct Cache {
    folder: Option<PathBuf>,
}

impl Cache {
    /// `linkgauge` in `XDG_CACHE_HOME`, or in `~/.cache`.
    pub fn of_user() -> Self {
        let named = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
        let default = || std::env::home_dir().map(|home| home.join(".cache"));
        match named.filter(|folder| folder.is_absolute()).or_else(default) {
            Some(base) => Self::at(&base.join("linkgauge")),
            None => Self { folder: None },
        }
    }

    /// Keeps nothing if someone else owns `folder` or can write to it: its files get executed.
    pub fn at(folder: &Path) -> Self {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
        // SAFETY: `geteuid` has no preconditions.
        let user = unsafe { libc::geteuid() };
        let facts = made.and_then(|()| fs::metadata(folder));
        let private = facts.is_ok_and(|facts| facts.uid() == user && facts.mode() & 0o022 == 0);
        Self { folder: private.then(|| folder.into()) }
    }

    /// What was kept for `inputs`, which must spell out all that `make` depends on, or else its result.
    pub fn get_or_make<E>(
        &self,
        inputs: &str,
        make: impl FnOnce() -> Result<Vec<u8>, E>,
    ) -> Result<Vec<u8>, E> {
        let Some(folder) = &self.folder else { return make() };
        let name: String =
            Sha256::digest(inputs).iter().map(|byte| format!("{byte:02x}")).collect();
        let path = folder.join(name);
        if let Some(code) = read(&path) {
            return Ok(code);
        }
        let code = make()?;
        // A full or read-only disk is no reason to stop.
        let _ = write(folder, &path, &code);
        Ok(code)
    }
}

/// A file is its code followed by the code's hash, since the driver trusts what it loads.
fn read(path: &Path) -> Option<Vec<u8>> {
    let mut code = fs::read(path).ok()?;
    let hash = code.split_off(code.len().checked_sub(Sha256::output_size())?);
    (hash == Sha256::digest(&code).as_slice()).then_some(code)
}

fn write(folder: &Path, path: &Path, code: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(code)?;
    file.write_all(&Sha256::digest(code))?;
    file.persist(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;
    use std::sync::Barrier;

    use super::*;

    fn offer(cache: &Cache, inputs: &str, code: &str) -> String {
        String::from_utf8(cache.get_or_make(inputs, || Ok::<_, ()>(code.into())).unwrap()).unwrap()
    }

    fn files(folder: &Path) -> Vec<PathBuf> {
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
    }

    #[test]
    fn code_is_kept_by_its_inputs_and_only_its_user_can_read_it() {
        let base = tempfile::tempdir().unwrap();
        let folder = base.path().join("cache");
        let cache = Cache::at(&folder);
        assert_eq!(offer(&cache, "a", "first"), "first");
        assert_eq!(offer(&cache, "a", "second"), "first");
        assert_eq!(offer(&cache, "b", "third"), "third");
        for path in files(&folder).into_iter().chain([folder]) {
            assert_eq!(fs::metadata(path).unwrap().mode() & 0o077, 0);
        }
    }

    #[test]
    fn a_damaged_file_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::at(folder.path());
        offer(&cache, "a", "first");
        let path = &files(folder.path())[0];
        let mut flipped = fs::read(path).unwrap();
        flipped[0] ^= 1;
        for damaged in [&flipped[..], &flipped[..3], &[]] {
            fs::write(path, damaged).unwrap();
            assert_eq!(offer(&cache, "a", "fresh"), "fresh");
            assert_eq!(offer(&cache, "a", "unused"), "fresh");
        }
    }

    #[test]
    fn a_folder_that_is_shared_or_cannot_be_made_is_done_without() {
        let folder = tempfile::tempdir().unwrap();
        offer(&Cache::at(folder.path()), "a", "planted");
        let under_a_file = files(folder.path())[0].join("cache");
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
        for folder in [folder.path(), &under_a_file] {
            assert_eq!(offer(&Cache::at(folder), "a", "fresh"), "fresh");
        }
    }

    #[test]
    fn ranks_that_start_together_wait_for_nobody_and_leave_one_file() {
        let folder = tempfile::tempdir().unwrap();
        let all_compiling = Barrier::new(8);
        let make = || {
            all_compiling.wait();
            Ok::<_, ()>(b"code".to_vec())
        };
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| Cache::at(folder.path()).get_or_make("a", make).unwrap());
            }
        });
        assert_eq!(files(folder.path()).len(), 1);
        assert_eq!(offer(&Cache::at(folder.path()), "a", "unused"), "code");
    }
}
