//! Starts NVSHMEM so that the job outlives a failure.
//!
//! On one PE, its start may return an error or call `exit`, while on the others it waits for that PE
//! for ever. So it runs on a thread of its own, which can be left behind.

use std::os::unix::thread::JoinHandleExt;
use std::sync::Mutex;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use anyhow::{Result, anyhow};

use crate::comm::Comm;
use crate::gpu::{CudaContext, Device};
use crate::idle::Nap;
use crate::skip::Skip;
use crate::{last_words, launcher};

const POLL: Duration = Duration::from_millis(5);
/// A GPU that is busy for longer than this after a failed start runs a kernel that will never end.
const DRAINING: Duration = Duration::from_secs(3);

/// While NVSHMEM starts, where its outcome goes.
static STARTING: Mutex<Option<Sender<Result<()>>>> = Mutex::new(None);

/// Never lets an `exit` go on: the libraries' own handlers may wait for a kernel that never ends.
extern "C" fn on_exit() {
    let Some(sender) = STARTING.lock().expect("nothing panics under this lock").clone() else {
        launcher::give_up(last_words::quote("NVSHMEM ended the process"))
    };
    let _ = sender.send(Err(anyhow!("it tried to end the process")));
    loop {
        std::thread::park();
    }
}

/// Handlers run last first, so this is called again whenever a library may have added one.
fn catch_exit() {
    // SAFETY: the handler is never unloaded.
    unsafe { libc::atexit(on_exit) };
}

/// Collective: runs `init` on every PE, until it has succeeded on all or failed on one.
pub fn guarded(
    world: &Comm,
    device: &'static Device,
    init: impl FnOnce() -> Result<()> + Send + 'static,
) -> Result<(), Skip> {
    world.agree(last_words::listen().map_err(Skip::failed))?;
    let_children_die_of_sigpipe();
    let own = race(init, |state| {
        let nap = Nap::start();
        world.exchange(state, &mut || nap.take())
    });
    let explain =
        |error| Skip::failed(last_words::quote(&format!("NVSHMEM did not start: {error:#}")));
    world.agree(own.map_err(explain)).inspect_err(|skip| {
        // Nothing else can be measured beside a kernel that spins.
        if !becomes_idle(device) {
            launcher::give_up(format!(
                "{skip}. It has left a kernel running; name another --transport"
            ));
        }
    })?;
    *STARTING.lock().expect("nothing panics under this lock") = None;
    Ok(())
}

/// The outcome of this PE's `init`, which is `Ok` too if another PE's has failed first. `exchange`
/// tells all PEs whether each has ended, and whether it has failed.
fn race(
    init: impl FnOnce() -> Result<()> + Send + 'static,
    mut exchange: impl FnMut([bool; 2]) -> Vec<[bool; 2]>,
) -> Result<()> {
    let (sender, receiver) = mpsc::channel();
    *STARTING.lock().expect("nothing panics under this lock") = Some(sender.clone());
    catch_exit();
    let thread = std::thread::spawn(move || sender.send(init()));
    let mut own = None;
    loop {
        std::thread::sleep(POLL);
        own = own.or_else(|| receiver.try_recv().ok());
        catch_exit();
        let all = exchange([own.is_some(), matches!(own, Some(Err(_)))]);
        if all.iter().all(|&[ended, _]| ended) || all.iter().any(|&[_, failed]| failed) {
            break;
        }
    }
    if !thread.is_finished() {
        // It may spin while it waits, beside whatever is measured instead.
        // SAFETY: the thread has not been joined, and all zeros are the parameters of this policy.
        unsafe {
            libc::pthread_setschedparam(
                thread.as_pthread_t(),
                libc::SCHED_IDLE,
                &std::mem::zeroed(),
            )
        };
    }
    own.unwrap_or(Ok(()))
}

fn becomes_idle(device: &'static Device) -> bool {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        sender.send(CudaContext::of(device).and_then(CudaContext::synchronize))
    });
    receiver.recv_timeout(DRAINING).is_ok()
}

/// NVSHMEM looks for MPS through a shell pipeline, which complains if it inherits Rust's ignored SIGPIPE.
/// A handler is reset to the default in a child, and here does nothing.
fn let_children_die_of_sigpipe() {
    extern "C" fn ignore(_: libc::c_int) {}
    // SAFETY: the handler does nothing.
    unsafe { libc::signal(libc::SIGPIPE, ignore as *const () as libc::sighandler_t) };
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    extern "C" fn hang() {
        loop {
            std::thread::park();
        }
    }

    /// As when the proxy thread exits, after CUDA has added a handler that waits for a kernel.
    fn exits_on_another_thread() -> Result<()> {
        // SAFETY: the handler is never unloaded.
        unsafe { libc::atexit(hang) };
        std::thread::sleep(40 * POLL);
        std::thread::spawn(|| std::process::exit(9));
        hang();
        Ok(())
    }

    /// It runs again in a process of its own, which can never exit in the usual way.
    #[test]
    fn an_exit_or_another_pes_failure_ends_the_wait() {
        if std::env::var_os("IN_A_PROCESS_OF_ITS_OWN").is_none() {
            let mut again = Command::new("timeout");
            again.arg("60").arg(std::env::current_exe().unwrap()).arg("an_exit_or_another");
            let status = again.env("IN_A_PROCESS_OF_ITS_OWN", "").output().unwrap().status;
            return assert_eq!(status.code(), Some(42));
        }
        let exited = race(exits_on_another_thread, |own| vec![own, [false; 2]]);
        let waits = || {
            hang();
            Ok(())
        };
        let left_behind = race(waits, |own| vec![own, [true; 2]]);
        let as_expected = exited.is_err_and(|error| error.to_string().contains("end the process"));
        launcher::exit_now(if as_expected && left_behind.is_ok() { 42 } else { 1 });
    }
}
