//! Ending a failed job under MPICH's `mpirun`.
//!
//! When a rank merely exits, that `mpirun` prints a banner among the results, mixes the signal with
//! which it kills the others into the exit code, and waits for ever for a host that is cut off.
//! Asked to abort, as `MPI_Abort` would ask it, it does none of these.

use std::os::fd::BorrowedFd;
use std::time::Duration;
use std::{env, io, thread};

use rustix::io::ioctl_fionread;
use socket2::SockRef;

use crate::exit::Exit;
use crate::place::{Place, Starter};

const PATIENCE: Duration = Duration::from_secs(2);
const POLLS: u32 = 200;

/// Returns at once under any other launcher, and otherwise only if `mpirun` takes no notice.
pub fn abort(place: Place, exit: Exit) {
    let descriptor = env::var("PMI_FD").ok().and_then(|number| number.parse::<u16>().ok());
    let Some(descriptor) = descriptor.filter(|_| place.starter == Starter::Hydra) else { return };
    // Output that mpirun has not yet taken from the pipes would be lost.
    let unread = || [ioctl_fionread(io::stdout()), ioctl_fionread(io::stderr())];
    for _ in (0..POLLS).take_while(|_| unread().into_iter().flatten().any(|bytes| bytes > 0)) {
        thread::sleep(PATIENCE / POLLS);
    }
    // SAFETY: mpirun opened this descriptor for the rank, and nothing in this process closes it.
    let socket = unsafe { BorrowedFd::borrow_raw(descriptor.into()) };
    if SockRef::from(&socket)
        .send(format!("cmd=abort exitcode={}\n", exit as u8).as_bytes())
        .is_ok()
    {
        thread::sleep(PATIENCE);
    }
}
