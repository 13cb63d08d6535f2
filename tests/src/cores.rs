//! Ranks spin, so two jobs at once starve each other on a small machine. Jobs take turns.

use std::any::Any;
use std::cell::Cell;
use std::sync::{PoisonError, RwLock};

static CORES: RwLock<()> = RwLock::new(());

thread_local! {
    static HELD: Cell<bool> = const { Cell::new(false) };
}

/// A test's turn on the machine. It is empty if the test already has one.
pub struct Cores(Option<Box<dyn Any>>);

impl Cores {
    fn take<Guard: 'static>(lock: impl FnOnce() -> Guard) -> Self {
        Self((!HELD.replace(true)).then(|| Box::new(lock()) as Box<dyn Any>))
    }

    pub(crate) fn alone() -> Self {
        Self::take(|| CORES.write().unwrap_or_else(PoisonError::into_inner))
    }
}

/// For a test that mostly waits: while this lives, its commands run beside those of its like.
pub fn share_cores() -> Cores {
    Cores::take(|| CORES.read().unwrap_or_else(PoisonError::into_inner))
}

impl Drop for Cores {
    fn drop(&mut self) {
        if self.0.is_some() {
            HELD.set(false);
        }
    }
}
