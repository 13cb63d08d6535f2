//! Starts NVSHMEM so that the job outlives a failure.
//!
//! On one PE, its start may return an error or call `exit`, while on the others it waits for that PE
//! for ever. So it runs on a thread of its own, which can be left behind.

use std::cell::RefCell;
use std::os::unix::thread::JoinHandleExt;
use std::sync::mpsc::{self, Sender};

use anyhow::{Result, anyhow};

use crate::comm::Comm;
use crate::idle::Nap;
use crate::last_words;
use crate::skip::Skip;

/// `exit` begins with the destructors of its thread's own variables. This one never lets it go on.
struct OnExit(Option<Sender<Result<()>>>);

impl Drop for OnExit {
    fn drop(&mut self) {
        if let Some(sender) = self.0.take() {
            let _ = sender.send(Err(anyhow!("it tried to end the process")));
            loop {
                std::thread::park();
            }
        }
    }
}

thread_local!(static GUARD: RefCell<OnExit> = const { RefCell::new(OnExit(None)) });

/// Collective: runs `init` on every PE, until it has succeeded on all or failed on one.
pub fn guarded(
    world: &Comm,
    init: impl FnOnce() -> Result<()> + Send + 'static,
) -> Result<(), Skip> {
    world.agree(last_words::listen().map_err(Skip::failed))?;
    let_children_die_of_sigpipe();
    let (sender, receiver) = mpsc::channel();
    let thread = std::thread::spawn(move || {
        GUARD.with_borrow_mut(|guard| guard.0 = Some(sender));
        let outcome = init();
        GUARD.with_borrow_mut(|guard| guard.0.take().map(|sender| sender.send(outcome)));
    });
    let mut own = None;
    let nap = Nap::start();
    loop {
        own = own.or_else(|| receiver.try_recv().ok());
        let state = [own.is_some(), matches!(own, Some(Err(_)))];
        let all = world.exchange(state, &mut || nap.take());
        if all.iter().all(|&[ended, _]| ended) || all.iter().any(|&[_, failed]| failed) {
            break;
        }
        nap.take();
    }
    if own.is_none() {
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
    let explain =
        |error| Skip::failed(last_words::quote(&format!("NVSHMEM did not start: {error:#}")));
    world.agree(own.unwrap_or(Ok(())).map_err(explain))?;
    last_words::report_exit();
    Ok(())
}

/// NVSHMEM looks for MPS through a shell pipeline, which complains if it inherits Rust's ignored SIGPIPE.
/// A handler is reset to the default in a child, and here does nothing.
fn let_children_die_of_sigpipe() {
    extern "C" fn ignore(_: libc::c_int) {}
    // SAFETY: the handler does nothing.
    unsafe { libc::signal(libc::SIGPIPE, ignore as *const () as libc::sighandler_t) };
}
