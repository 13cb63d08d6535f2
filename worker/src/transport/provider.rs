//! A transport before it is open.

use bench_defs::TransportSpec;
use bench_defs::request::Memory;
use results::Library;

use super::api::Transport;
use crate::session::Session;
use crate::skip::Skip;

/// Opens a transport. Add it to a [`Registry`](crate::Registry).
pub trait Provider {
    /// Its name, reach and options.
    fn spec(&self) -> TransportSpec;

    /// Collective: refuses options that the hosts cannot meet. Asked only if the user gave one of its own.
    fn check_params(&self, _session: &Session) -> Result<(), Skip> {
        Ok(())
    }

    /// Collective: gives each PE a buffer of `bytes` in `memory`, which is one of its own kinds. All PEs
    /// must come to the same outcome, as by [`Comm::agree`](crate::Comm::agree). A refusal goes on from
    /// "the buffers need so much, but".
    fn open(
        &self,
        session: &mut Session,
        bytes: u64,
        memory: Memory,
    ) -> Result<Box<dyn Transport>, Skip>;

    /// The name of an optional library that it needs, with what was found or why nothing was.
    fn library(&self) -> Option<(&'static str, Result<Library, String>)> {
        None
    }

    /// Why `auto` should prefer a later transport that can do the work. Asked on every PE, of an open
    /// `transport` that is connected to the next PE.
    fn drawback(&self, _session: &Session, _transport: &dyn Transport) -> Option<String> {
        None
    }

    /// A variable that this PE's user has set, and that steers only this transport. `auto` then tries
    /// it before the others that reach between hosts.
    fn asked_for_by(&self) -> Option<&'static str> {
        None
    }

    /// The variables by which users name the network devices for it.
    fn device_lists(&self) -> &[&'static str] {
        &[]
    }

    /// The variable by which users list the paths that it may take.
    fn path_list(&self) -> Option<PathList> {
        None
    }
}

/// A variable that lists a library's paths, or after `^` those that it must not take.
#[derive(Clone, Copy)]
pub struct PathList {
    /// Its name.
    pub variable: &'static str,
    /// The entries that allow shared memory.
    pub shared_memory: &'static [&'static str],
    /// What to tell a user who has ruled shared memory out, and got it from this transport.
    pub remedy: &'static str,
    /// The same, where another transport was used.
    pub steers: &'static str,
}

impl PathList {
    pub(crate) fn rules_out_shared_memory(&self, list: &str) -> bool {
        let mut entries = list.trim_start_matches('^').split(',');
        let names_it = entries.any(|entry| self.shared_memory.contains(&entry.trim()));
        !list.is_empty() && names_it == list.starts_with('^')
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_list_that_leaves_shared_memory_out_is_meant_to() {
        let paths = PathList { variable: "", shared_memory: &["vader"], remedy: "", steers: "" };
        let lists = ["self,tcp", "^vader", "self,vader", "^openib", ""];
        assert_eq!(
            lists.map(|list| paths.rules_out_shared_memory(list)),
            [true, true, false, false, false]
        );
    }
}
