//! Loads the programs that reach other PEs, and launches and times their kernels.

use std::rc::Rc;

use anyhow::{Context as _, Result, ensure};
use bench_defs::collectives::Collective;
use bench_defs::{Capability, Request, Width};
use kernels::catalogue;

use super::shape::Shape;
use crate::engine::Timing;
use crate::gpu::{Arg, CudaContext, DeviceMemory, Grid, Kernel, Module, Stream, Timer};
use crate::heartbeat;
use crate::session::Session;
use crate::transport::api::IssueMode;

/// The seconds that a program may take to compile.
const COMPILING: f64 = 120.0;

/// The words of `Report` in `remote.cuh`.
const CHECKSUMS: usize = 64;
const TIMED_OUT: usize = 66;
const CYCLES: usize = 67;
const NANOSECONDS: usize = 68;
const CLOCK_CYCLES: usize = 69;
const TIMED_CYCLES: usize = 70;
const SINGLES: usize = 71;
const REPORT_WORDS: usize = SINGLES + crate::engine::MAX_SINGLES as usize;

/// The program that a kernel is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Atomics,
    Transfers,
    Collective(Collective),
}

/// A batch that a kernel carries out.
pub trait KernelBatch {
    fn source(&self) -> Source;
    /// The kernel's name, less its prefix.
    fn kernel(&self) -> String;
    fn rounds(&self) -> u64;
    /// Whether the kernels, whose words have `width`, can do it within buffers of `len` bytes.
    fn suits(&self, width: Width, len: u64) -> bool;
    /// The kernel's one parameter.
    fn argument(&self, target: Target, shape: Shape, report: u64, singles: bool) -> impl Arg;
}

/// The peer, and the addresses by which a kernel names its buffer and this PE's.
#[derive(Clone, Copy)]
pub struct Target {
    pub pe: u32,
    pub remote: u64,
    pub local: u64,
    /// Of each.
    pub len: u64,
}

pub struct Programs {
    context: CudaContext,
    width: Width,
    modules: Vec<(Source, Rc<Module>)>,
    stream: Stream,
    timer: Timer,
    report: DeviceMemory,
}

impl Programs {
    /// Only what the request needs: each takes seconds to compile the first time.
    pub fn load(context: CudaContext, session: &Session, nvshmem: bool) -> Result<Self> {
        // `auto` may have opened and closed another transport.
        context.restore_settings()?;
        let Request { width, dtype, .. } = session.request;
        let mut sources = Vec::new();
        sources.extend(session.needs(Capability::Atomics).then_some(Source::Atomics));
        let moves_data = session.needs(Capability::Rma) || session.needs(Capability::Signals);
        sources.extend(moves_data.then_some(Source::Transfers));
        let collectives = session.needing(Capability::Collectives).filter(|_| nvshmem);
        sources.extend(collectives.flat_map(|spec| spec.name.parse()).map(Source::Collective));
        let load = |source| {
            let program = match source {
                Source::Atomics => catalogue::atomics(width, nvshmem),
                Source::Transfers => catalogue::transfers(nvshmem),
                Source::Collective(collective) => catalogue::collective(collective, dtype),
            };
            // The compiler gives no sign of progress.
            let module = heartbeat::expecting(COMPILING, || Module::load(context, &program))?;
            Ok((source, module))
        };
        Ok(Self {
            context,
            width,
            modules: sources.into_iter().map(load).collect::<Result<_>>()?,
            stream: Stream::new(context)?,
            timer: Timer::new(context)?,
            report: DeviceMemory::new(context, 8 * REPORT_WORDS as u64)?,
        })
    }

    pub fn modules(&self) -> impl Iterator<Item = &Rc<Module>> {
        self.modules.iter().map(|(_, module)| module)
    }

    pub fn has_collectives(&self) -> bool {
        self.modules.iter().any(|(source, _)| matches!(source, Source::Collective(_)))
    }

    pub fn multiprocessors(&self) -> u32 {
        self.context.device.multiprocessors
    }

    pub fn take_warning(&self) -> Option<String> {
        self.timer.take_warning()
    }

    pub fn kernel(&self, batch: &impl KernelBatch, mode: IssueMode) -> Result<Kernel> {
        let prefix = if mode == IssueMode::Stream { "stream" } else { "serial" };
        let wanted = batch.source();
        let loaded = self.modules.iter().find(|(source, _)| *source == wanted);
        let (_, module) = loaded.with_context(|| format!("no benchmark declared {wanted:?}"))?;
        module.kernel(&format!("{prefix}_{}", batch.kernel()))
    }

    /// # Safety
    /// Both addresses of `target` must be those of buffers of its length.
    pub unsafe fn run(
        &self,
        batch: &impl KernelBatch,
        mode: IssueMode,
        shape: Shape,
        target: Target,
    ) -> Result<Timing> {
        ensure!(
            batch.suits(self.width, target.len),
            "the batch does not fit the buffer or the kernels"
        );
        let singles = if mode == IssueMode::Singles { batch.rounds() as usize } else { 0 };
        let mut report = vec![0; 8 * (SINGLES + singles)];
        self.report.write(0, &report)?;
        let kernel = self.kernel(batch, mode)?;
        let argument = batch.argument(target, shape, self.report.address(), singles > 0);
        let launch = if shape.round_barrier { Kernel::launch_cooperative } else { Kernel::launch };
        // A block goes to every multiprocessor, and all but the chosen one end at once.
        let blocks = shape.multiprocessor.map_or(shape.blocks, |_| 2 * self.multiprocessors());
        // `spans` in `latency.cuh`.
        let shared_bytes = if mode == IssueMode::Stream { 0 } else { 8 * (singles as u32 + 1) };
        let grid = Grid { blocks, threads: shape.threads, shared_bytes };
        // SAFETY: that is the kernel's one parameter. The batch stays inside the buffers, and
        // the report has just been written to its full length. The timer waits for the kernel.
        let elapsed = self
            .timer
            .time(&self.stream, || unsafe { launch(&kernel, &self.stream, grid, &[&argument]) })?;

        self.report.read(0, &mut report)?;
        let report: Vec<u64> =
            report.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
        let missed = match shape.round_barrier {
            true => "a block never came to the barrier between rounds",
            false => "the other PE's signal never came",
        };
        ensure!(report[TIMED_OUT] == 0, missed);
        let seconds = |&cycles: &u64| {
            cycles as f64 * report[NANOSECONDS] as f64 / report[CYCLES].max(1) as f64 / 1e9
        };
        Ok(Timing {
            seconds: match mode {
                IssueMode::Stream => elapsed.as_secs_f64(),
                // The events would add the kernel's own arithmetic between the operations.
                _ => seconds(&report[TIMED_CYCLES]),
            },
            checksum: report[..CHECKSUMS].iter().copied().fold(0, u64::wrapping_add),
            singles: report[SINGLES..].iter().map(seconds).collect(),
            clock_overhead: seconds(&report[CLOCK_CYCLES]),
        })
    }
}
