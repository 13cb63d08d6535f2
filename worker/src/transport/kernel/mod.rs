//! What the transports that a GPU kernel drives have in common.

mod programs;
mod shape;

use anyhow::Result;
use bench_defs::{Op, Request};
use results::{Path, Point};

pub use self::programs::Programs;
use self::programs::Target;
use self::shape::{Asked, Shape};
use super::{Kind, Link, Order, Pace, Route};
use crate::engine::Timing;
use crate::memory::{Buffer, GpuBuffer};
use crate::setup::Place;
use crate::team::Team;
use crate::{gpu, pulse};

pub const SHOW_ALL_GPUS: &str =
    "under Slurm, each task must see them all: use --gpus-per-node and --gpu-bind=none";

/// How a kernel reaches another PE. The methods are those of [`Link`].
pub trait Fabric {
    /// Gives the address by which kernels name the start of the peer's buffer.
    fn connect(&mut self, peer: u32) -> Result<u64>;
    fn obstacle(&self, kind: Kind) -> Option<String>;
    fn route(&self, kind: Kind) -> Route;
    /// For the operations of one thread.
    fn keeps_order(&self, op: Op) -> bool;
    fn close(self, world: &Team, programs: &Programs);
}

/// The path of a kernel's own loads and stores between two PEs' GPUs.
pub fn peer_route(origin: &Place, target: &Place) -> Route {
    let Some((from, to)) = origin.pe.gpu.as_ref().zip(target.pe.gpu.as_ref()) else {
        return Route::default();
    };
    match from.uuid == to.uuid {
        true => Route::new(Path::SameGpu, format!("L2 and memory of one {}", from.name)),
        false if origin.host != target.host => Route::new(Path::GpuPeer, "NVLink between hosts"),
        false => Route::new(
            Path::GpuPeer,
            gpu::peer_detail(from, to).unwrap_or("peer access; NVML does not say over what"),
        ),
    }
}

pub struct KernelLink<F> {
    fabric: F,
    programs: Programs,
    buffer: GpuBuffer,
    target: Target,
    asked: Asked,
    /// What `tune` chose for the point in hand.
    tuned: Option<Shape>,
    last: Option<(Order, Shape)>,
}

impl<F: Fabric + 'static> KernelLink<F> {
    pub fn boxed(
        fabric: F,
        programs: Programs,
        buffer: GpuBuffer,
        request: &Request,
    ) -> Box<dyn Link> {
        let asked = Asked {
            blocks: request.ctas,
            threads: request.threads_per_cta,
            round_barrier: request.round_barrier,
        };
        let target = Target { pe: 0, remote: 0, local: buffer.address() };
        Box::new(Self { fabric, programs, buffer, target, asked, tuned: None, last: None })
    }
}

impl<F: Fabric> KernelLink<F> {
    fn candidates(&self, order: &Order, pace: Pace) -> Result<Vec<Vec<Shape>>> {
        if pace != Pace::Stream {
            return Ok(vec![shape::serial(order)]);
        }
        let kernel = self.programs.kernel(order, Pace::Stream)?;
        shape::candidates(order, self.asked, self.programs.multiprocessors(), |threads| {
            kernel.resident_blocks(threads, 0)
        })
    }
}

impl<F: Fabric> Link for KernelLink<F> {
    fn buffer(&mut self) -> &mut dyn Buffer {
        &mut self.buffer
    }

    fn connect(&mut self, peer: u32) -> Result<()> {
        self.target = Target { pe: peer, remote: self.fabric.connect(peer)?, ..self.target };
        Ok(())
    }

    fn obstacle(&self, kind: Kind) -> Option<String> {
        self.fabric.obstacle(kind)
    }

    fn route(&self, kind: Kind) -> Route {
        self.fabric.route(kind)
    }

    fn keeps_order(&self, op: Op, contended: bool) -> bool {
        !contended && self.fabric.keeps_order(op)
    }

    fn tune(&mut self, order: &Order, pace: Pace) -> Result<()> {
        let time = |shape, rounds| {
            pulse::tick();
            Ok(self.programs.run(&order.with_rounds(rounds), pace, shape, self.target)?.seconds)
        };
        self.tuned = Some(shape::fastest(self.candidates(order, pace)?, time)?);
        Ok(())
    }

    fn run(&mut self, order: &Order, pace: Pace) -> Result<Timing> {
        let shape = match self.tuned {
            Some(tuned) => tuned,
            None => self.candidates(order, pace)?[0][0],
        };
        self.last = Some((order.clone(), shape));
        self.programs.run(order, pace, shape, self.target)
    }

    fn is_silent(&self) -> bool {
        true
    }

    fn conclude(&mut self, point: &mut Point) {
        self.tuned = None;
        let Some((order, shape)) = self.last.take() else { return };
        point.settings.ctas = Some(shape.blocks);
        point.settings.threads_per_cta = Some(shape.threads);
        point.settings.round_barrier = shape.round_barrier;
        if let Order::Transfers(transfers) = order {
            point.settings.window = Some(transfers.window);
        }
        point.warnings.extend(self.programs.take_warning());
        if shape.in_waves {
            let remedy = "lower --ctas, or leave it out";
            point.warnings.push(format!("the blocks do not all fit on the GPU, so each wave repeats only its part of the buffer, which caches flatter; {remedy}"));
        }
    }

    fn close(self: Box<Self>, world: &Team) {
        self.fabric.close(world, &self.programs);
    }
}
