//! A copy of a GPU's slots on the host. To write or check a thousand small parts where they lie
//! would take a launch and a wait for each.

use std::ops::Range;

use anyhow::Result;
use bench_defs::calls::Calls;
use bench_defs::request::Memory;
use bench_defs::size::KIB;

use crate::memory::{Buffer, HostBuffer};

/// Larger parts take longer to copy than to work on where they lie.
const SMALL_PART: u64 = 256 * KIB;

/// It has the offsets of the transport's buffer.
#[derive(Default)]
pub struct Staging(Vec<u8>);

fn slots_from(start: u64, calls: &Calls) -> Range<usize> {
    start as usize..(start + (calls.slots - 1) * calls.spacing + calls.size) as usize
}

impl Staging {
    fn is_worth_it(buffer: &dyn Buffer, calls: &Calls) -> bool {
        buffer.memory() == Memory::Gpu && calls.block() < SMALL_PART
    }

    fn make_room(&mut self, calls: &Calls) {
        let end = slots_from(calls.output.max(calls.input.unwrap_or(0)), calls).end;
        if self.0.len() < end {
            // Pages that hold no slot are then never touched.
            self.0 = vec![0; end];
        }
    }

    fn work_on<T>(&mut self, work: impl FnOnce(&mut dyn Buffer) -> T) -> T {
        // SAFETY: the vector is left alone for as long as the buffer lives.
        work(&mut unsafe { HostBuffer::new(self.0.as_mut_ptr(), self.0.len() as u64) })
    }

    /// Gives the slots of `calls` in `buffer` what `write` puts there.
    pub fn write(
        &mut self,
        buffer: &mut dyn Buffer,
        calls: &Calls,
        write: impl FnOnce(&mut dyn Buffer) -> Result<()>,
    ) -> Result<()> {
        if !Self::is_worth_it(buffer, calls) {
            return write(buffer);
        }
        self.make_room(calls);
        self.work_on(write)?;
        let mut starts = calls.input.into_iter().chain([calls.output]);
        starts.try_for_each(|start| buffer.write(start, &self.0[slots_from(start, calls)]))
    }

    /// Lets `check` look at the outputs of `calls` in `buffer`.
    pub fn check(
        &mut self,
        buffer: &mut dyn Buffer,
        calls: &Calls,
        check: impl FnOnce(&mut dyn Buffer) -> Result<()>,
    ) -> Result<()> {
        if !Self::is_worth_it(buffer, calls) {
            return check(buffer);
        }
        self.make_room(calls);
        let outputs = slots_from(calls.output, calls);
        let found = buffer.read(calls.output, outputs.len() as u64)?;
        self.0[outputs].copy_from_slice(&found);
        self.work_on(check)
    }
}
