//! The terminal at which the user is watching the job.
//!
//! A rank's stderr is a pipe, under every launcher. Where `mpirun` is on the rank's host, it is among
//! the rank's ancestors, and its stderr tells a terminal from a log. `srun` is never among them.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;

use console::Term;
use procfs::process::{FDTarget, Process};

use crate::rank_env::RankEnv;

/// How the names of the launchers' processes begin.
const LAUNCHERS: [&str; 4] = ["mpirun", "mpiexec", "orterun", "prterun"];

/// It need not be a terminal.
pub fn watched() -> Term {
    RankEnv::here().and_then(|_| of_mpirun()).unwrap_or_else(Term::buffered_stderr)
}

fn of_mpirun() -> Option<Term> {
    let own = Process::myself().ok()?;
    // A script around the rank may have sent its messages elsewhere.
    if !matches!(stderr(&own)?, FDTarget::Pipe(_)) {
        return None;
    }
    let parent = |process: &Process| Process::new(process.stat().ok()?.ppid).ok();
    let mpirun = std::iter::successors(Some(own), parent).find(is_launcher)?;
    let state = mpirun.stat().ok()?;
    let is_in_foreground = state.tpgid == state.pgrp;
    let FDTarget::Path(path) = stderr(&mpirun)? else { return None };
    if !is_in_foreground || !path.starts_with("/dev") {
        return None;
    }
    let file = File::options().write(true).custom_flags(libc::O_NOCTTY).open(path).ok()?;
    // Open MPI's ranks are in the background, where after `stty tostop` a write would stop them.
    // SAFETY: ignoring a signal installs no handler.
    unsafe { libc::signal(libc::SIGTTOU, libc::SIG_IGN) };
    Some(Term::read_write_pair(file.try_clone().ok()?, file))
}

fn is_launcher(process: &Process) -> bool {
    process.stat().is_ok_and(|state| LAUNCHERS.iter().any(|name| state.comm.starts_with(name)))
}

fn stderr(process: &Process) -> Option<FDTarget> {
    Some(process.fd_from_fd(libc::STDERR_FILENO).ok()?.target)
}
