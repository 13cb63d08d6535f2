//! A job whose ranks are agents of this process.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{io, thread};

use anyhow::Result;
use shared_child::SharedChild;
use shared_child::unix::SharedChildExt;

use crate::exit::Exit;
use crate::output::say;
use crate::trials::Roster;
use crate::{clock, process};

pub struct Agents {
    mpirun: Arc<SharedChild>,
    /// What `mpirun` says from then on is only about the way in which they leave.
    are_dismissed: Arc<AtomicBool>,
}

impl Agents {
    pub fn start(mut mpirun: Command) -> Result<Self> {
        let (reader, writer) = io::pipe()?;
        mpirun.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).process_group(0);
        let agents = Self { mpirun: process::spawn(&mut mpirun)?, are_dismissed: Arc::default() };
        let are_dismissed = agents.are_dismissed.clone();
        thread::spawn(move || {
            process::lines(reader).filter(|_| !are_dismissed.load(Relaxed)).for_each(say);
        });
        Ok(agents)
    }

    pub fn have_ended(&self) -> bool {
        !matches!(self.mpirun.try_wait(), Ok(None))
    }

    pub fn dismiss(self, roster: &Roster) {
        self.are_dismissed.store(true, Relaxed);
        roster.dismiss(Exit::Success);
        for signal in [libc::SIGTERM, libc::SIGKILL] {
            if !clock::settles(|| self.have_ended()) {
                let _ = self.mpirun.send_signal(signal);
            }
        }
    }
}
