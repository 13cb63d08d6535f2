//! Collective calls, as `collectives.cu` takes them.

use bench_defs::Width;
use bench_defs::calls::Calls;
use bench_defs::collectives::Collective;

use super::programs::{KernelBatch, Source, Target};
use super::shape::Shape;
use crate::gpu::Arg;

/// How long one call may take, and how much longer for each byte. The launcher's time-out normally
/// comes first, and ends the kernel with its process, which the driver takes better than a failed launch.
const PATIENCE_NS: u64 = 120_000_000_000;
const PATIENCE_NS_PER_BYTE: u64 = 1000;
/// One makes the calls, and one watches it.
const BLOCKS: u32 = 2;

/// As in `collectives.cu`.
#[repr(C)]
struct CallBatch {
    input: u64,
    output: u64,
    report: u64,
    count: u64,
    spacing: u64,
    slots: u64,
    rounds: u64,
    patience_ns: u64,
    team: i32,
    singles: u32,
    meets_first: u32,
}

impl Arg for CallBatch {}

/// One member's calls on an NVSHMEM team.
pub struct TeamCalls {
    pub calls: Calls,
    pub team: i32,
}

impl TeamCalls {
    pub fn shape(threads: u32) -> Shape {
        Shape { blocks: BLOCKS, threads, ..Shape::default() }
    }

    fn patience_ns(&self) -> u64 {
        PATIENCE_NS + self.calls.size * PATIENCE_NS_PER_BYTE
    }

    /// What a failed launch may mean.
    pub fn explanation(&self) -> String {
        let seconds = self.patience_ns() / 1_000_000_000;
        format!("{} failed, or one call did not end within {seconds} s", self.calls.collective)
    }
}

impl KernelBatch for TeamCalls {
    fn source(&self) -> Source {
        Source::Collective(self.calls.collective)
    }

    fn kernel(&self) -> String {
        "calls".into()
    }

    fn rounds(&self) -> u64 {
        self.calls.rounds
    }

    fn suits(&self, _: Width, len: u64) -> bool {
        self.calls.fits(len)
    }

    fn argument(&self, target: Target, _: Shape, report: u64, singles: bool) -> impl Arg {
        let Calls { collective, dtype, input, output, spacing, slots, rounds, is_audit, .. } =
            self.calls;
        // A meeting would hide a barrier that lets a member through.
        let is_barrier_audit = is_audit && collective == Collective::Barrier;
        CallBatch {
            input: target.local + input.unwrap_or(output),
            output: target.local + output,
            report,
            count: self.calls.block() / dtype.bytes(),
            spacing,
            slots,
            rounds,
            patience_ns: self.patience_ns(),
            team: self.team,
            singles: singles.into(),
            meets_first: (!is_barrier_audit).into(),
        }
    }
}
