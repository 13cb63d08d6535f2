//! Ending a failed job where `mpirun` would not end it well, or at all.

use std::process::Command;
use std::time::Duration;
use std::{env, fs, io, thread};

use rustix::io::ioctl_fionread;
use rustix::process::{Signal, getppid, kill_process};
use socket2::SockRef;

use crate::clock::settles;
use crate::exit::Exit;
use crate::rank_env::{RankEnv, Starter};

const PATIENCE: Duration = Duration::from_secs(2);

/// Output that `mpirun` has not yet taken from the pipes would be lost.
fn let_output_drain() {
    let unread = || [ioctl_fionread(io::stdout()), ioctl_fionread(io::stderr())];
    settles(|| unread().into_iter().flatten().all(|bytes| bytes == 0));
}

/// Open MPI's `mpirun` waits for a host that is cut off until TCP gives up, a quarter of an hour
/// later. On a second signal within five seconds it exits at once, with 1.
pub fn open_mpi(rank_env: RankEnv) {
    let Some(parent) = getppid().filter(|_| rank_env.starter == Starter::OpenMpi) else { return };
    // Where mpirun is on another host, the parent is its daemon, and ending that would not help.
    let name =
        fs::read_to_string(format!("/proc/{}/comm", parent.as_raw_nonzero())).unwrap_or_default();
    if ["mpirun", "mpiexec", "orterun", "prterun"].iter().any(|mpirun| name.starts_with(mpirun)) {
        let_output_drain();
        for _ in 0..2 {
            // mpirun has yet to print what it has read, and two signals at once would count as one.
            thread::sleep(Duration::from_millis(200));
            let _ = kill_process(parent, Signal::TERM);
        }
    }
}

/// `srun` waits for ever for a task that hangs. This ends the step, and with it this process.
pub fn srun(rank_env: RankEnv) {
    let step = env::var("SLURM_JOB_ID").ok().zip(env::var("SLURM_STEP_ID").ok());
    let Some((job, step)) = step.filter(|_| rank_env.starter == Starter::Srun) else { return };
    let_output_drain();
    let _ = Command::new("scancel").arg(format!("{job}.{step}")).status();
}

/// When a rank merely exits, MPICH's `mpirun` prints a banner among the results, mixes the signal with
/// which it kills the others into the exit code, and waits for ever for a host that is cut off. Asked
/// to abort, as `MPI_Abort` would ask it, it does none of these.
///
/// Returns at once under any other launcher, and otherwise only if `mpirun` takes no notice.
pub fn hydra(rank_env: RankEnv, exit: Exit) {
    let Some(socket) = rank_env.pmi_socket() else { return };
    let_output_drain();
    if SockRef::from(&socket)
        .send(format!("cmd=abort exitcode={}\n", exit as u8).as_bytes())
        .is_ok()
    {
        thread::sleep(PATIENCE);
    }
}
