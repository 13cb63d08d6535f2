//! Adds messages, and collectives, to a transport's buffer and one-sided operations.

use anyhow::Result;
use bench_defs::Capability;
use bench_defs::calls::Calls;
use bench_defs::pairs::Pair;

use super::messages::HostMessages;
use super::messenger::Messenger;
use crate::comm::Comm;
use crate::engine::Timing;
use crate::memory::Buffer;
use crate::transport::api::{
    Atomics, Collectives, IssueMode, KnownPath, Messages, Rma, Signals, Transport,
};
use crate::{heartbeat, idle};

/// Carries out and times calls that fit the buffer. All members of the group call it together.
pub type RunCalls = fn(&Calls, &Comm, &mut dyn Buffer, IssueMode) -> Result<Timing>;

pub struct TwoSided<L: HostMessages> {
    /// Before the transport that owns its buffer.
    messenger: Messenger<L>,
    one_sided: Box<dyn Transport>,
    run_calls: Option<RunCalls>,
    /// The path of messages, unless it is that of puts.
    path: Option<KnownPath>,
    /// From serving others, for the next call that can fail.
    fault: Result<()>,
}

impl<L: HostMessages + 'static> TwoSided<L> {
    /// # Safety
    /// `library` must be able to use the addresses of the buffer of `one_sided`.
    pub unsafe fn boxed(
        library: L,
        rank: u32,
        mut one_sided: Box<dyn Transport>,
        run_calls: Option<RunCalls>,
        path: Option<KnownPath>,
    ) -> Result<Box<dyn Transport>> {
        // SAFETY: the buffer is kept for as long as the messenger.
        let messenger = unsafe { Messenger::new(library, rank, one_sided.buffer()) }?;
        Ok(Box::new(Self { messenger, one_sided, run_calls, path, fault: Ok(()) }))
    }
}

impl<L: HostMessages> Transport for TwoSided<L> {
    fn buffer(&mut self) -> &mut dyn Buffer {
        self.one_sided.buffer()
    }

    fn pair_up(&mut self, world: &Comm, flows: &[Pair]) {
        self.one_sided.pair_up(world, flows);
        self.messenger.library.pair_up(world, flows);
    }

    fn connect(&mut self, peer: u32) -> Result<()> {
        self.one_sided.connect(peer)
    }

    fn path(&self, capability: Capability) -> KnownPath {
        let own = self.path.clone().filter(|_| !capability.is_one_sided());
        own.unwrap_or_else(|| self.one_sided.path(capability))
    }

    fn atomics(&mut self) -> Option<&mut dyn Atomics> {
        self.one_sided.atomics()
    }

    fn rma(&mut self) -> Option<&mut dyn Rma> {
        self.one_sided.rma()
    }

    fn signals(&mut self) -> Option<&mut dyn Signals> {
        self.one_sided.signals()
    }

    fn messages(&mut self) -> Option<&mut dyn Messages> {
        Some(&mut self.messenger)
    }

    fn collectives(&mut self) -> Option<&mut dyn Collectives> {
        self.run_calls.map(|_| self as _)
    }

    fn synchronize(&mut self) -> Result<()> {
        std::mem::replace(&mut self.fault, Ok(()))?;
        self.one_sided.synchronize()
    }

    fn progress(&mut self) -> bool {
        if let Err(error) = self.messenger.serve() {
            self.fault = Err(error);
        }
        self.one_sided.progress();
        true
    }

    fn close(self: Box<Self>, world: &Comm) {
        self.messenger.close();
        self.one_sided.close(world);
    }
}

impl<L: HostMessages> Collectives for TwoSided<L> {
    fn run(&mut self, calls: &Calls, group: &Comm, mode: IssueMode) -> Result<Timing> {
        // A member that is inside a call takes in no untimed traffic, which another may still be sending.
        group.exchange(false, &mut || {
            self.progress();
            idle::spin();
        });
        heartbeat::tick();
        self.run_calls.expect("only then is it offered")(
            calls,
            group,
            self.one_sided.buffer(),
            mode,
        )
    }
}
