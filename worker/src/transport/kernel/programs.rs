//! Loads `atomics.cu` and `transfers.cu`, and launches and times their kernels.

use std::rc::Rc;

use anyhow::{Context as _, Result, ensure};
use bench_defs::Request;
use bench_defs::catalogue::Family;
use bench_defs::transfers::Direction;
use kernels::catalogue;

use super::shape::Shape;
use crate::engine::Timing;
use crate::gpu::{Arg, Context, DeviceMemory, Grid, Kernel, Module, Stream, Timer};
use crate::pulse;
use crate::transport::{Order, Pace};

/// The words of `Report` in `remote.cuh`.
const CHECKSUMS: usize = 64;
const TIMED_OUT: usize = 66;
const CYCLES: usize = 67;
const NANOSECONDS: usize = 68;
const CLOCK_CYCLES: usize = 69;
const TIMED_CYCLES: usize = 70;
const SINGLES: usize = 71;
const REPORT_WORDS: usize = SINGLES + crate::engine::MAX_SINGLES as usize;

/// As in `atomics.cu`.
#[repr(C)]
struct AtomicBatch {
    words: u64,
    report: u64,
    seed: u64,
    ops_per_round: u64,
    first_round: u64,
    rounds: u64,
    word_per_round: u64,
    word_per_op: u64,
    step_per_round: u64,
    step_per_op: u64,
    pe: u32,
    chained: u32,
    round_barrier: u32,
    singles: u32,
    multiprocessor: u32,
}

/// As in `transfers.cu`.
#[repr(C)]
struct TransferBatch {
    to: u64,
    from: u64,
    report: u64,
    size: u64,
    rounds: u64,
    slots: u64,
    window: u64,
    piece: u64,
    pe: u32,
    get: u32,
    singles: u32,
    multiprocessor: u32,
}

impl Arg for AtomicBatch {}
impl Arg for TransferBatch {}

/// The peer, and the addresses by which a kernel names its buffer and this PE's.
#[derive(Clone, Copy)]
pub struct Target {
    pub pe: u32,
    pub remote: u64,
    pub local: u64,
}

pub struct Programs {
    context: Context,
    atomics: Option<Rc<Module>>,
    transfers: Option<Rc<Module>>,
    stream: Stream,
    timer: Timer,
    report: DeviceMemory,
}

impl Programs {
    /// Only what the request needs: each takes seconds to compile the first time.
    pub fn load(context: Context, request: &Request, nvshmem: bool) -> Result<Self> {
        // `auto` may have opened and closed another transport.
        context.restore_settings()?;
        let load = |family, program| {
            let needed =
                request.benchmarks.iter().any(|benchmark| benchmark.entry().family == family);
            // The compiler gives no sign of progress.
            needed.then(|| pulse::expecting(60.0, || Module::load(context, &program))).transpose()
        };
        Ok(Self {
            context,
            atomics: load(Family::Atomic, catalogue::atomics(request.width, nvshmem))?,
            transfers: load(Family::Transfer, catalogue::transfers(nvshmem))?,
            stream: Stream::new(context)?,
            timer: Timer::new(context)?,
            report: DeviceMemory::new(context, 8 * REPORT_WORDS as u64)?,
        })
    }

    pub fn modules(&self) -> impl Iterator<Item = &Rc<Module>> {
        self.atomics.iter().chain(&self.transfers)
    }

    pub fn multiprocessors(&self) -> u32 {
        self.context.device.multiprocessors
    }

    pub fn take_warning(&self) -> Option<String> {
        self.timer.take_warning()
    }

    pub fn kernel(&self, order: &Order, pace: Pace) -> Result<Kernel> {
        let prefix = if pace == Pace::Stream { "stream" } else { "serial" };
        let (module, name) = match order {
            Order::Atomics(atomics, _) => (&self.atomics, format!("{prefix}_{}", atomics.op)),
            Order::Transfers(_) => (&self.transfers, format!("{prefix}_transfers")),
        };
        module
            .as_ref()
            .with_context(|| format!("the program of {name} is not loaded"))?
            .kernel(&name)
    }

    pub fn run(&self, order: &Order, pace: Pace, shape: Shape, target: Target) -> Result<Timing> {
        let singles = if pace == Pace::Singles { order.rounds() as usize } else { 0 };
        let mut report = vec![0; 8 * (SINGLES + singles)];
        self.report.write(0, &report)?;
        let (kernel, batch) =
            (self.kernel(order, pace)?, self.argument(order, pace, shape, target));
        let launch = if shape.round_barrier { Kernel::launch_cooperative } else { Kernel::launch };
        // A block goes to every multiprocessor, and all but the chosen one end at once.
        let blocks = shape.multiprocessor.map_or(shape.blocks, |_| 2 * self.multiprocessors());
        // `spans` in `latency.cuh`.
        let shared_bytes = if pace == Pace::Stream { 0 } else { 8 * (singles as u32 + 1) };
        let grid = Grid { blocks, threads: shape.threads, shared_bytes };
        // SAFETY: the batch is the kernel's one parameter. The plan keeps it inside the buffers, and
        // the report has just been written to its full length. The timer waits for the kernel.
        let elapsed = self.timer.time(&self.stream, || unsafe {
            launch(&kernel, &self.stream, grid, &[batch.as_ref()])
        })?;

        self.report.read(0, &mut report)?;
        let report: Vec<u64> =
            report.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
        ensure!(report[TIMED_OUT] == 0, "a block never came to the barrier between rounds");
        let seconds = |&cycles: &u64| {
            cycles as f64 * report[NANOSECONDS] as f64 / report[CYCLES].max(1) as f64 / 1e9
        };
        Ok(Timing {
            seconds: match pace {
                Pace::Stream => elapsed.as_secs_f64(),
                // The events would add the kernel's own arithmetic between the operations.
                _ => seconds(&report[TIMED_CYCLES]),
            },
            checksum: report[..CHECKSUMS].iter().copied().fold(0, u64::wrapping_add),
            singles: report[SINGLES..].iter().map(seconds).collect(),
            clock_overhead: seconds(&report[CLOCK_CYCLES]),
        })
    }

    fn argument(&self, order: &Order, pace: Pace, shape: Shape, target: Target) -> Box<dyn Arg> {
        let (report, pe, singles, rounds) =
            (self.report.address, target.pe, (pace == Pace::Singles).into(), order.rounds());
        match order {
            Order::Atomics(atomics, own) => {
                let strides = atomics.strides();
                Box::new(AtomicBatch {
                    words: target.remote + atomics.offset,
                    report,
                    seed: atomics.seed,
                    ops_per_round: atomics.ops_per_round,
                    first_round: own.start,
                    rounds,
                    word_per_round: strides.word_per_round,
                    word_per_op: strides.word_per_op,
                    step_per_round: strides.step_per_round,
                    step_per_op: strides.step_per_op,
                    pe,
                    chained: atomics.is_chained().into(),
                    round_barrier: shape.round_barrier.into(),
                    multiprocessor: shape.multiprocessor.unwrap_or(0),
                    singles,
                })
            }
            Order::Transfers(transfers) => {
                let (local, remote) =
                    (target.local + transfers.local, target.remote + transfers.remote);
                let get = transfers.direction == Direction::Get;
                let (to, from) = if get { (local, remote) } else { (remote, local) };
                let (size, slots, window, piece) =
                    (transfers.size, transfers.slots, transfers.window, shape.piece);
                Box::new(TransferBatch {
                    to,
                    from,
                    report,
                    size,
                    rounds,
                    slots,
                    window,
                    piece,
                    pe,
                    get: get.into(),
                    multiprocessor: shape.multiprocessor.unwrap_or(0),
                    singles,
                })
            }
        }
    }
}
