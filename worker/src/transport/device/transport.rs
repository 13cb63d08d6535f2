//! Makes a transport of a way for kernels to reach another PE.

use anyhow::{Context as _, Result};
use bench_defs::atomics::AtomicRounds;
use bench_defs::calls::Calls;
use bench_defs::collectives::Collective;
use bench_defs::ping_pongs::PingPongs;
use bench_defs::request::Memory;
use bench_defs::transfers::Transfers;
use bench_defs::{Capability, Op, Request, TransportSpec, Width};
use results::{Path, Point};

use super::calls::TeamCalls;
use super::programs::{KernelBatch, Programs, Target};
use super::shape::{self, Asked, Divisible, Shape};
use crate::comm::Comm;
use crate::engine::{Timing, clock};
use crate::memory::{Buffer, GpuBuffer};
use crate::setup::Placement;
use crate::skip::Skip;
use crate::transport::api::{
    self, Atomics, Collectives, IssueMode, KnownPath, Rma, Signals, Transport,
};
use crate::transport::mpi::audit_barrier;
use crate::{gpu, heartbeat};

pub const SHOW_ALL_GPUS: &str =
    "under Slurm, each task must see them all: use --gpus-per-node and --gpu-bind=none";

pub fn spec(name: &str, summary: &str) -> TransportSpec {
    TransportSpec {
        runs_on_gpu: true,
        memories: vec![Memory::Gpu],
        ..TransportSpec::new(name, summary)
    }
}

/// How a kernel reaches another PE. The methods are those of [`Transport`] and [`Atomics`].
///
/// # Safety
/// The address from `connect` must name a buffer as long as this PE's own, until the next call.
pub unsafe trait DeviceRma {
    /// Gives the address by which kernels name the start of the peer's buffer.
    fn connect(&mut self, peer: u32) -> Result<u64>;
    fn path(&self, capability: Capability) -> KnownPath;
    fn unsupported_reason(&self, op: Op, width: Width) -> Option<String>;
    /// For the operations of one thread.
    fn keeps_order(&self, op: Op) -> bool;
    /// Collective in `group`: the NVSHMEM team that is to make `calls`, or why none can.
    fn team(&self, _calls: &Calls, _group: &Comm) -> Result<i32, Skip> {
        Err(api::lacks(Capability::Collectives))
    }
    fn close(self, world: &Comm, programs: &Programs);
}

/// The path of a kernel's own loads and stores between two PEs' GPUs.
pub fn peer_path(origin: &Placement, target: &Placement) -> KnownPath {
    let Some((from, to)) = origin.pe.gpu.as_ref().zip(target.pe.gpu.as_ref()) else {
        return KnownPath::default();
    };
    match from.uuid == to.uuid {
        true => KnownPath::new(Path::SameGpu, format!("L2 and memory of one {}", from.name)),
        false if origin.host != target.host => {
            KnownPath::new(Path::GpuPeer, "NVLink between hosts")
        }
        false => KnownPath::new(
            Path::GpuPeer,
            gpu::peer_detail(from, to).unwrap_or("peer access; NVML does not say over what"),
        ),
    }
}

pub struct DeviceTransport<R> {
    rma: R,
    programs: Programs,
    buffer: GpuBuffer,
    target: Option<Target>,
    asked: Asked,
    /// What `tune` chose for the point in hand.
    tuned: Option<Shape>,
    last: Option<Shape>,
}

impl<R: DeviceRma + 'static> DeviceTransport<R> {
    pub fn boxed(
        rma: R,
        programs: Programs,
        buffer: GpuBuffer,
        request: &Request,
    ) -> Box<dyn Transport> {
        let asked = Asked {
            blocks: request.ctas,
            threads: request.threads_per_cta,
            round_barrier: request.round_barrier,
        };
        Box::new(Self { rma, programs, buffer, target: None, asked, tuned: None, last: None })
    }
}

impl<R: DeviceRma> DeviceTransport<R> {
    fn candidates(
        &self,
        batch: &(impl KernelBatch + Divisible),
        mode: IssueMode,
    ) -> Result<Vec<Vec<Shape>>> {
        let kernel = self.programs.kernel(batch, mode)?;
        let max_threads = kernel.max_threads()?;
        if mode != IssueMode::Stream {
            return Ok(vec![shape::serial(batch, max_threads)]);
        }
        let resident = |threads| kernel.resident_blocks(threads, 0);
        shape::candidates(batch, self.asked, self.programs.multiprocessors(), max_threads, resident)
    }

    fn launch(&self, batch: &impl KernelBatch, mode: IssueMode, shape: Shape) -> Result<Timing> {
        let target = self.target.context("there is no target")?;
        // SAFETY: one address is the buffer's, and `rma` vouches for the other.
        unsafe { self.programs.run(batch, mode, shape, target) }
    }

    fn tune_for(&mut self, batch: &(impl KernelBatch + Divisible), mode: IssueMode) -> Result<()> {
        let time = |shape, rounds| {
            heartbeat::tick();
            Ok(self.launch(&batch.with_rounds(rounds), mode, shape)?.seconds)
        };
        self.tuned = Some(shape::fastest(self.candidates(batch, mode)?, time)?);
        Ok(())
    }

    fn carry_out(
        &mut self,
        batch: &(impl KernelBatch + Divisible),
        mode: IssueMode,
    ) -> Result<Timing> {
        let shape = match self.tuned {
            Some(tuned) => tuned,
            None => self.candidates(batch, mode)?[0][0],
        };
        self.last = Some(shape);
        self.launch(batch, mode, shape)
    }

    /// An atomic that a library lacks may hang the GPU.
    fn supports(&self, batch: &AtomicRounds) -> Result<(), Skip> {
        self.rma
            .unsupported_reason(batch.model.op, batch.model.width)
            .map(Skip::waived)
            .map_or(Ok(()), Err)
    }
}

impl<R: DeviceRma> Transport for DeviceTransport<R> {
    fn buffer(&mut self) -> &mut dyn Buffer {
        &mut self.buffer
    }

    fn connect(&mut self, pe: u32) -> Result<()> {
        self.target = None;
        let remote = self.rma.connect(pe)?;
        self.target =
            Some(Target { pe, remote, local: self.buffer.address(), len: self.buffer.bytes() });
        Ok(())
    }

    fn path(&self, capability: Capability) -> KnownPath {
        self.rma.path(capability)
    }

    fn atomics(&mut self) -> Option<&mut dyn Atomics> {
        Some(self)
    }

    fn rma(&mut self) -> Option<&mut dyn Rma> {
        Some(self)
    }

    fn signals(&mut self) -> Option<&mut dyn Signals> {
        Some(self)
    }

    fn collectives(&mut self) -> Option<&mut dyn Collectives> {
        self.programs.has_collectives().then_some(self)
    }

    fn conclude(&mut self, point: &mut Point) {
        self.tuned = None;
        let Some(shape) = self.last.take() else { return };
        point.settings.ctas = Some(shape.blocks);
        point.settings.threads_per_cta = Some(shape.threads);
        point.settings.round_barrier = shape.round_barrier;
        point.warnings.extend(self.programs.take_warning());
        if shape.in_waves {
            let remedy = "lower --ctas, or leave it out";
            point.warnings.push(format!("the blocks do not all fit on the GPU, so each wave repeats only its part of the buffer, which caches flatter; {remedy}"));
        }
    }

    fn close(self: Box<Self>, world: &Comm) {
        self.rma.close(world, &self.programs);
    }
}

impl<R: DeviceRma> Atomics for DeviceTransport<R> {
    fn unsupported_reason(&self, op: Op, width: Width) -> Option<String> {
        self.rma.unsupported_reason(op, width)
    }

    fn keeps_order(&self, op: Op, contended: bool) -> bool {
        !contended && self.rma.keeps_order(op)
    }

    fn window(&self, _: Option<u64>) -> Option<u64> {
        None
    }

    fn tune(&mut self, batch: &AtomicRounds, mode: IssueMode) -> Result<()> {
        self.supports(batch)?;
        self.tune_for(batch, mode)
    }

    fn run(&mut self, batch: &AtomicRounds, mode: IssueMode) -> Result<Timing> {
        self.supports(batch)?;
        self.carry_out(batch, mode)
    }
}

impl<R: DeviceRma> Rma for DeviceTransport<R> {
    fn tune(&mut self, batch: &Transfers, mode: IssueMode) -> Result<()> {
        self.tune_for(batch, mode)
    }

    fn run(&mut self, batch: &Transfers, mode: IssueMode) -> Result<Timing> {
        self.carry_out(batch, mode)
    }
}

impl<R: DeviceRma> Signals for DeviceTransport<R> {
    fn run(&mut self, batch: &PingPongs, mode: IssueMode) -> Result<Timing> {
        self.carry_out(batch, mode)
    }
}

impl<R: DeviceRma> Collectives for DeviceTransport<R> {
    fn run(&mut self, calls: &Calls, group: &Comm, mode: IssueMode) -> Result<Timing> {
        api::check_calls(calls, group, self.buffer.bytes())?;
        let batch = TeamCalls { calls: *calls, team: self.rma.team(calls, group)? };
        // A rate's calls are timed by their kernel too, which leaves out the members' uneven starts.
        let mode = if mode == IssueMode::Stream { IssueMode::Serial } else { mode };
        let most = self.programs.kernel(&batch, mode)?.max_threads()?;
        let shape = TeamCalls::shape(self.asked.threads.unwrap_or(most));
        self.last = Some(Shape { blocks: 1, ..shape });
        let launch = || self.launch(&batch, mode, shape).with_context(|| batch.explanation());
        if calls.is_audit && calls.collective == Collective::Barrier {
            // The first launch is slow, and would seem to wait whatever it does.
            launch()?;
            return clock::together(|| audit_barrier(group, || launch().map(drop)));
        }
        launch()
    }
}
