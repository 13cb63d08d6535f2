//! The time by which a job is found to hang, and waiting by it.

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

/// How soon a signal or a deadline is noticed.
const TICK: Duration = Duration::from_millis(100);

/// A longer gap between two looks at the clock means that this process was not running.
const LONGEST_GAP: Duration = Duration::from_millis(500);

/// Waits, for up to two seconds, until `done`. False if that never came.
pub fn settles(done: impl Fn() -> bool) -> bool {
    (0..200).any(|_| {
        done() || {
            std::thread::sleep(Duration::from_millis(10));
            false
        }
    })
}

/// Messages from other threads, and a clock that stands still while this process does: after
/// Ctrl-Z or `scontrol suspend`, the time spent suspended is not taken for a hang.
pub struct Inbox<T> {
    sender: Sender<T>,
    receiver: Receiver<T>,
    looked: Instant,
    now: Duration,
}

impl<T> Default for Inbox<T> {
    fn default() -> Self {
        let (sender, receiver) = mpsc::channel();
        Self { sender, receiver, looked: Instant::now(), now: Duration::ZERO }
    }
}

impl<T> Inbox<T> {
    pub fn sender(&self) -> Sender<T> {
        self.sender.clone()
    }

    pub fn now(&self) -> Duration {
        self.now
    }

    /// The next message, or `None` after a tick without one.
    pub fn receive(&mut self) -> Option<T> {
        let message = self.receiver.recv_timeout(TICK).ok();
        let before = std::mem::replace(&mut self.looked, Instant::now());
        self.now += (self.looked - before).min(LONGEST_GAP);
        message
    }

    /// Hands messages to `is_last` until it says so. False if `limit` passes first.
    pub fn drain(&mut self, limit: Duration, mut is_last: impl FnMut(T) -> bool) -> bool {
        let deadline = self.now + limit;
        while self.now < deadline {
            if self.receive().is_some_and(&mut is_last) {
                return true;
            }
        }
        false
    }
}
