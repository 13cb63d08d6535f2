//! The worker's end of the pipes to its launcher.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Mutex, OnceLock, PoisonError};

use anyhow::{Context, Result};
use results::protocol::{EXIT_REFUSED, Event, Job};
use serde::Serialize;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

static LAUNCHER: OnceLock<Mutex<File>> = OnceLock::new();
/// What the launcher has written after the job: receipts, and further jobs.
static LINES: OnceLock<Mutex<Receiver<String>>> = OnceLock::new();

/// Keeps standard output for the launcher. Libraries log there too, so they get standard error instead.
pub fn claim_stdout() -> Result<()> {
    let launcher = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    LAUNCHER.get_or_init(|| Mutex::new(launcher));
    // SAFETY: both descriptors are open, and nothing is buffered for standard output yet.
    anyhow::ensure!(unsafe { libc::dup2(2, 1) } == 1, io::Error::last_os_error());
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    // UCX does not flush its warnings, and the worker exits without flushing C's buffers.
    // SAFETY: nothing has used the stream yet, and without a buffer of ours it makes its own.
    unsafe { libc::setvbuf(stdout, std::ptr::null_mut(), libc::_IOLBF, 0) };
    Ok(())
}

/// Reads the job, and from then on ends the process as soon as the launcher is gone.
pub fn receive_job() -> Result<Job> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let job = serde_json::from_str(&line).with_context(|| {
        format!("this worker is version {VERSION} and must be started by the same linkgauge")
    })?;
    let (sender, lines) = mpsc::channel();
    LINES.get_or_init(|| Mutex::new(lines));
    std::thread::spawn(move || {
        io::stdin().lines().map_while(Result::ok).for_each(|line| _ = sender.send(line));
        exit_now(1)
    });
    Ok(job)
}

pub fn next_job() -> Result<Job> {
    Ok(serde_json::from_str(&next_line())?)
}

/// Without a launcher to write one, the reading thread ends the process.
fn next_line() -> String {
    let lines = LINES.get().expect("the job comes before its work");
    lines.lock().unwrap_or_else(PoisonError::into_inner).recv().unwrap_or_default()
}

pub fn send(event: Event) {
    write(&event);
    if event.needs_receipt() {
        next_line();
    }
}

pub fn write(message: &impl Serialize) {
    let mut line = serde_json::to_vec(message).expect("messages are plain data");
    line.push(b'\n');
    let launcher = LAUNCHER.get().expect("standard output is claimed first");
    if launcher.lock().unwrap_or_else(PoisonError::into_inner).write_all(&line).is_err() {
        exit_now(1);
    }
}

/// Says how the work of PE `rank` has ended, and gives the exit code. The error refuses the request.
pub fn conclude(rank: u32, outcome: Result<(), String>) -> u8 {
    let Err(text) = outcome else {
        send(Event::Finished);
        return 0;
    };
    if rank == 0 {
        send(Event::Refused { text });
    }
    EXIT_REFUSED
}

/// Ends the process with a fault that it cannot go on from.
pub fn give_up(text: String) -> ! {
    send(Event::Broken { text });
    exit_now(1)
}

/// Ends the process without the libraries' exit handlers, some of which wait for other ranks.
pub fn exit_now(code: u8) -> ! {
    // SAFETY: `_exit` may be called from any thread at any time.
    unsafe { libc::_exit(code.into()) }
}
