//! Requests to stop, which are noted so that what has been measured can still be reported.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::flag::{register, register_usize};

static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(|| {
    let received = Arc::<AtomicUsize>::default();
    for signal in [SIGINT, SIGTERM].into_iter().chain((!under_nohup()).then_some(SIGHUP)) {
        register_usize(signal, received.clone(), signal as usize).expect("it can be caught");
    }
    // A file that outgrows `ulimit -f` then gives an error, as a full disk does.
    register(SIGXFSZ, Arc::default()).expect("it can be caught");
    received
});

fn under_nohup() -> bool {
    // SAFETY: all zeros are a valid sigaction, and with no new action the call only fills it in.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGHUP, std::ptr::null(), &mut current);
        current.sa_sigaction == libc::SIG_IGN
    }
}

/// From now on, Ctrl-C and its like do not end this process. It must ask [`received`].
pub fn catch() {
    LazyLock::force(&RECEIVED);
}

/// The signal that has asked this process to stop, if one has. Implies [`catch`].
pub fn received() -> Option<i32> {
    Some(RECEIVED.load(Ordering::Relaxed) as i32).filter(|&signal| signal != 0)
}

/// Such as `SIGSEGV (signal 11)`.
pub fn name(signal: i32) -> String {
    match signal_hook::low_level::signal_name(signal) {
        Some(name) => format!("{name} (signal {signal})"),
        None => format!("signal {signal}"),
    }
}
