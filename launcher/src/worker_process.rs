//! A worker as a child process: its job goes in, and its events come out.

use std::io::Write;
use std::process::{ChildStdin, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use results::protocol::{Event, Job};
use shared_child::SharedChild;
use shared_child::unix::SharedChildExt;

use crate::output::say;
use crate::process;

/// How long a killed worker may take to go. One that is stuck in a driver never does.
pub const REAPING: Duration = Duration::from_secs(2);

pub enum WorkerOutput {
    Event(Event),
    Unreadable,
    /// Comes after the last event.
    Exited(ExitStatus),
}

pub struct WorkerProcess {
    child: Arc<SharedChild>,
    /// The worker exits when this closes.
    stdin: Arc<ChildStdin>,
}

impl WorkerProcess {
    /// The worker ends with the calling thread.
    pub fn start(
        mut command: Command,
        job: &Job,
        hear: impl Fn(WorkerOutput) + Send + 'static,
    ) -> Result<Self> {
        let line = serde_json::to_string(job)? + "\n";
        // A worker that has been stopped would not notice its input closing.
        process::tie_to_this_thread(&mut command);
        let child = process::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()))?;
        let pipes = child.take_stdin().map(Arc::new).zip(child.take_stdout());
        let (stdin, stdout) = pipes.expect("both are piped");

        // Not on this thread, which must stay free to notice a worker that never reads.
        let written = stdin.clone();
        thread::spawn(move || (&*written).write_all(line.as_bytes()));
        let waited = child.clone();
        thread::spawn(move || {
            for line in process::lines(stdout) {
                match serde_json::from_str(&line) {
                    Ok(event) => hear(WorkerOutput::Event(event)),
                    // The last line of a worker that was killed may be torn.
                    Err(error) if error.is_eof() => {}
                    Err(error) if error.is_data() && line.starts_with('{') => {
                        hear(WorkerOutput::Unreadable)
                    }
                    // A preloaded library or a wrapper script can print before the worker runs.
                    Err(_) => say(line),
                }
            }
            waited.wait().map(|status| hear(WorkerOutput::Exited(status)))
        });
        Ok(Self { child, stdin })
    }

    /// For a worker that reads further jobs.
    pub fn send_job(&self, job: &Job) -> Result<()> {
        Ok((&*self.stdin).write_all((serde_json::to_string(job)? + "\n").as_bytes())?)
    }

    pub fn send_receipt(&self) {
        // A worker that has gone is noticed by the thread that reads from it.
        let _ = (&*self.stdin).write_all(b"\n");
    }

    /// Keeps it off the cores. Some launchers would end the job if it died.
    pub fn pause(&self) {
        let _ = self.child.send_signal(libc::SIGSTOP);
    }

    pub fn kill(&self) {
        let _ = self.child.kill();
    }
}
