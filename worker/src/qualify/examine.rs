//! Describes this host, with the state of its error counters.

use results::health::Health;
use results::protocol::Event;

use super::{counters, gpus};
use crate::launcher;
use crate::setup::{nics, survey};

/// Gives the exit code.
pub fn examine() -> u8 {
    let setup = survey::of_this_host();
    let mut counters = counters::of_devices();
    let gpus = gpus::wired();
    counters.extend(gpus.iter().flatten().flat_map(|wired| gpus::counters(&wired.gpu)));
    let interfaces = Vec::from_iter(nics::with_address());
    launcher::send(Event::Health(Box::new(Health { setup, interfaces, gpus, counters })));
    launcher::conclude(0, Ok(()))
}
