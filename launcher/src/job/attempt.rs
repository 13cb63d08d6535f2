//! One start of a job, seen from outside it: `mpirun` is a child, and events come on its stdout.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use libc::{SIGKILL, SIGTERM};
use results::Record;
use results::protocol::Done;
use shared_child::SharedChild;
use shared_child::unix::SharedChildExt;

use super::collector::Collector;
use crate::clock::Inbox;
use crate::job_event::{Ending, JobEvent};
use crate::job_spec::JobSpec;
use crate::process;

/// Rank 0 knows more about a hang, so it gets this much longer than the time-out to report one.
const RANK_0_FIRST: Duration = Duration::from_secs(4);

/// How long `mpirun` gets to wind up after a fault, and again after each signal.
const WIND_UP: Duration = Duration::from_secs(3);

enum Input {
    Stdout(String),
    Stderr(String),
    /// It has exited, and all its output has been passed on.
    Exited(ExitStatus),
}

struct Attempt<'a> {
    name: String,
    collector: &'a mut Collector,
    /// When rank 0 was last heard.
    heard: Option<Duration>,
    ending: Option<Ending>,
    /// What has come so far of a message that Open MPI sets between two rules.
    notice: Option<String>,
}

/// Runs `mpirun` until the job has ended and none of it is left.
pub fn run(mut mpirun: Command, spec: &JobSpec, collector: &mut Collector) -> Ending {
    let mut inbox = Inbox::default();
    let child = match start(&mut mpirun, &collector.done(), inbox.sender()) {
        Ok(child) => child,
        Err(error) => return Ending::Failed(format!("{error:#}")),
    };
    let name = Path::new(mpirun.get_program()).display().to_string();
    let mut attempt = Attempt { name, collector, heard: None, ending: None, notice: None };
    let patience = spec.timeout + RANK_0_FIRST;
    let mut exited = false;
    while attempt.ending.is_none() {
        exited = inbox.receive().is_some_and(|input| attempt.take(input, inbox.now()));
        let silent = inbox.now() - attempt.heard.unwrap_or_default() > patience;
        let imposed = Ending::interruption().or_else(|| silent.then(|| attempt.silence(spec)));
        if attempt.ending.is_none() && imposed.is_some() {
            attempt.ending = imposed;
            let _ = child.send_signal(SIGTERM);
        }
    }

    // Results that are still on their way are kept.
    let finished = attempt.ending == Some(Ending::Finished);
    for (limit, signal) in
        [(if finished { patience } else { WIND_UP }, SIGTERM), (WIND_UP, SIGKILL)]
    {
        exited = exited || inbox.drain(limit, |input| attempt.take(input, Duration::ZERO));
        if !exited {
            let _ = child.send_signal(signal);
        }
    }
    attempt.ending.expect("the first loop ends with one")
}

fn start(mpirun: &mut Command, done: &Done, to: Sender<Input>) -> Result<Arc<SharedChild>> {
    mpirun.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // In our process group it would get Ctrl-C as well as our SIGTERM, and after two signals in
    // quick succession Open MPI leaves at once, without removing its shared-memory files.
    let child = process::spawn(mpirun.process_group(0))?;
    let pipes = child.take_stdin().zip(child.take_stdout()).zip(child.take_stderr());
    let ((stdin, stdout), stderr) = pipes.expect("all three are piped");
    let line = serde_json::to_string(done)? + "\n";
    let waited = child.clone();
    thread::spawn(move || {
        // Standard input stays open to the end, and rank 0 ends the job if it closes.
        thread::scope(|scope| {
            scope.spawn(|| (&stdin).write_all(line.as_bytes()));
            scope.spawn(|| process::lines(stdout).try_for_each(|l| to.send(Input::Stdout(l))));
            scope.spawn(|| process::lines(stderr).try_for_each(|l| to.send(Input::Stderr(l))));
        });
        waited.wait().map(|status| to.send(Input::Exited(status)))
    });
    Ok(child)
}

impl Attempt<'_> {
    /// True once `mpirun` has exited.
    fn take(&mut self, input: Input, now: Duration) -> bool {
        if let Input::Stderr(line) | Input::Stdout(line) = &input {
            self.note_unused_variables(line);
        }
        match input {
            Input::Stderr(line) => self.pass_on(line),
            Input::Stdout(line) => match JobEvent::from_line(&line) {
                Some(Ok(JobEvent::Ended(ending))) => self.end(ending),
                Some(Ok(job_event)) => {
                    self.heard = Some(now);
                    self.collector.take(job_event);
                }
                Some(Err(error)) => self.end(Ending::Failed(format!(
                    "rank 0's output came through {} cut short or altered ({error})",
                    self.name
                ))),
                None if self.ending.is_none() => self.collector.progress.say(line),
                // MPICH's banner about an ending that has a better description already.
                None => {}
            },
            Input::Exited(status) => {
                self.notice.take().into_iter().for_each(|rest| self.collector.progress.say(rest));
                let text = format!("{} {}", self.name, process::fate(status));
                self.end(Ending::interruption().unwrap_or(match self.heard {
                    None => Ending::Failed(format!("{text} before the job had started")),
                    Some(_) => Ending::Crashed(format!("{text} while the job was running")),
                }));
                return true;
            }
        }
        false
    }

    /// Keeps UCX's warning of variables that it does not know, which only its log has.
    fn note_unused_variables(&mut self, line: &str) {
        let warning =
            line.split_once("UCX  WARN  unused env").and_then(|(_, s)| s.split_once(": "));
        let Some((_, list)) = warning else { return };
        let names = list.split(" (set ").next().unwrap_or(list).trim();
        let text = format!("UCX does not know {names}");
        if !self.collector.report.warnings.contains(&text) {
            self.collector.record(Record::Warning { text });
        }
    }

    /// Leaves out Open MPI's notices that a rank exited non-zero, since the rank has said why. Its
    /// own `--quiet` would also hide why a job could not start.
    fn pass_on(&mut self, line: String) {
        let is_rule = line.len() > 70 && line.bytes().all(|byte| byte == b'-');
        match (self.notice.take(), is_rule) {
            (None, false) => self.collector.progress.say(line),
            (None, true) => self.notice = Some(line),
            (Some(start), false) => self.notice = Some(format!("{start}\n{line}")),
            (Some(notice), true) if notice.contains("non-zero") && self.ending.is_some() => {}
            (Some(notice), true) => self.collector.progress.say(format_args!("{notice}\n{line}")),
        }
    }

    /// The first ending is the cause, and later ones are its effects.
    fn end(&mut self, ending: Ending) {
        self.ending.get_or_insert(ending);
    }

    fn silence(&self, spec: &JobSpec) -> Ending {
        let name = &self.name;
        let seconds = spec.timeout.as_secs_f64();
        Ending::Failed(match self.heard {
            None => format!("timed out after {seconds} s in start-up: {name} did not start rank 0"),
            Some(_) => format!(
                "timed out after {seconds} s without word from rank 0: its launcher or {name} \
                 has stopped, or the link to its host is cut"
            ),
        })
    }
}
