//! Child processes: starting them, reading them, and saying how they ended.

use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::Arc;

use anyhow::{Context, Result};
use shared_child::SharedChild;

use crate::signals;

pub fn spawn(command: &mut Command) -> Result<Arc<SharedChild>> {
    let child = SharedChild::spawn(command).map(Arc::new);
    child.with_context(|| format!("cannot start {}", Path::new(command.get_program()).display()))
}

/// The child will be killed when the calling thread ends, however that ends.
pub fn tie_to_this_thread(command: &mut Command) {
    let parent = std::process::id();
    // SAFETY: prctl and getppid are plain system calls, which is all that may follow a fork.
    unsafe {
        command.pre_exec(move || {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
            let orphan = libc::getppid() as u32 != parent;
            if orphan { Err(io::ErrorKind::Interrupted.into()) } else { Ok(()) }
        });
    }
}

/// The lines of a pipe, until it ends or fails.
pub fn lines(pipe: impl Read) -> impl Iterator<Item = String> {
    let lines = BufReader::new(pipe).split(b'\n').map_while(Result::ok);
    lines.map(|line| String::from_utf8_lossy(&line).into_owned())
}

/// How a process ended, to follow its name in a sentence.
pub fn fate(status: ExitStatus) -> String {
    match status.signal() {
        Some(signal) => format!("was killed by {}", signals::name(signal)),
        None => format!("exited with code {}", status.code().unwrap_or_default()),
    }
}
