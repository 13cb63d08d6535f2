//! The workers of one trial on one host, and the sockets between them.

use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Result, bail};
use itertools::Itertools;
use results::protocol::{Done, EXIT_REFUSED, Job, Role};
use socket2::{Domain, Socket, Type};

use super::messages::{Part, Seat, TrialNews};
use crate::job_spec::JobSpec;
use crate::process;
use crate::worker::{EXIT_UNLOADABLE, LOAD_REMEDY, VERSION};
use crate::worker_process::{WorkerOutput, WorkerProcess};

/// Dropping it kills them.
pub struct Workers(Vec<WorkerProcess>);

impl Workers {
    /// `peer` leads to the other host of a pair. `hear` gets each PE's rank and news.
    pub fn start(
        spec: &JobSpec,
        part: &Part,
        peer: Option<Socket>,
        hear: impl Fn(u32, TrialNews) + Clone + Send + 'static,
    ) -> Result<Self> {
        let one_host = peer.is_none() || part.one_host;
        let pes = match part.seat {
            Seat::Alone | Seat::First => vec![(0, Vec::from_iter(peer))],
            Seat::Second(_) => vec![(1, Vec::from_iter(peer))],
            Seat::Several(count) => (0..).zip(mesh(count as usize)?).collect(),
            Seat::InMpi { .. } => bail!("this job has no MPI"),
        };
        let mut workers = Self(Vec::new());
        for (rank, sockets) in pes {
            sockets.iter().try_for_each(|socket| socket.set_nonblocking(true))?;
            let descriptors = sockets.iter().map(Socket::as_raw_fd).collect_vec();
            let role = match &part.steps[..] {
                [] => Role::Examine,
                [_, rest @ ..] => {
                    Role::Trial { sockets: descriptors.clone(), further: rest.into() }
                }
            };
            let job = Job { rank, one_host, role, ..job_of(spec, part) };
            let mut command = spec.worker_command();
            command.envs(&part.variables);
            bequeath(&mut command, descriptors);
            let hear = hear.clone();
            let hear = move |output| news(output).into_iter().for_each(|news| hear(rank, news));
            workers.0.push(WorkerProcess::start(command, &job, hear)?);
        }
        Ok(workers)
    }

    /// Lets PE 0, which must be on this host, begin the point that it has announced.
    pub fn go(&self) {
        self.0[0].send_receipt();
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.0.iter().for_each(WorkerProcess::kill);
    }
}

/// As far as it is the same for every seat.
pub fn job_of(spec: &JobSpec, part: &Part) -> Job {
    Job {
        version: VERSION.into(),
        request: part.steps.first().cloned().unwrap_or_default(),
        bind: spec.bind,
        done: Done { points: part.done.clone(), ..Done::default() },
        local_rank: part.local_rank,
        ..Job::default()
    }
}

/// For each of `count` PEs, a socket to each other one, in the order of their ranks.
fn mesh(count: usize) -> io::Result<Vec<Vec<Socket>>> {
    let mut sockets = Vec::from_iter((0..count).map(|_| Vec::new()));
    for (low, high) in (0..count).tuple_combinations() {
        let (one, other) = Socket::pair(Domain::UNIX, Type::STREAM, None)?;
        sockets[low].push(one);
        sockets[high].push(other);
    }
    Ok(sockets)
}

/// Keeps `descriptors` open in this child, and in no other.
fn bequeath(command: &mut Command, descriptors: Vec<RawFd>) {
    // SAFETY: fcntl is a plain system call, which is all that may follow a fork.
    unsafe {
        command.pre_exec(move || {
            let is_kept = |&descriptor: &RawFd| libc::fcntl(descriptor, libc::F_SETFD, 0) == 0;
            if descriptors.iter().all(is_kept) { Ok(()) } else { Err(io::Error::last_os_error()) }
        });
    }
}

pub fn news(output: WorkerOutput) -> Option<TrialNews> {
    let fault = match output {
        WorkerOutput::Event(event) => return Some(TrialNews::Event(event)),
        WorkerOutput::Unreadable => format!("the worker is not one of linkgauge {VERSION}"),
        WorkerOutput::Exited(status) => match status.code() {
            Some(code) if code == 0 || code == i32::from(EXIT_REFUSED) => return None,
            Some(EXIT_UNLOADABLE) => format!("the worker cannot be loaded. {LOAD_REMEDY}"),
            _ => format!("a worker {}", process::fate(status)),
        },
    };
    Some(TrialNews::Fault(fault))
}
