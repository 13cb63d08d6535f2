//! `put-bw`, `get-bw`, `put-lat` and `get-lat`: one transfer a round, each to a slot of its own in the window.

use anyhow::{Context, Result};
use bench_defs::pairs::Pair;
use bench_defs::size::KIB;
use bench_defs::transfers::{self, Direction, Transfers};
use bench_defs::{Benchmark, Request};

use super::layout;
use super::trial::{Scene, Script};
use crate::engine::{Pass, Work};
use crate::memory::Buffer;
use crate::transport::Order;

/// Several windows, the last of them partly filled.
const AUDIT_ROUNDS: u64 = 5;
const AUDIT_WINDOW: u64 = 2;
const AUDIT_SIZE: u64 = 64 * KIB;

pub struct TransferScript {
    direction: Direction,
    size: u64,
    latency: bool,
    window: u64,
    bidir: bool,
}

/// The bytes that one origin's slots take at `size`.
pub fn area_len(request: &Request, benchmark: Benchmark, size: u64, origins: u64) -> u64 {
    TransferScript::new(request, benchmark, size, origins).area_len()
}

pub fn direction(benchmark: Benchmark) -> Direction {
    if matches!(benchmark, Benchmark::GetBw | Benchmark::GetLat) {
        Direction::Get
    } else {
        Direction::Put
    }
}

impl TransferScript {
    pub fn new(request: &Request, benchmark: Benchmark, size: u64, origins: u64) -> Self {
        let latency = benchmark.entry().latency;
        let window = if latency { 1 } else { transfers::window(request.window, size, origins) };
        Self { direction: direction(benchmark), size, latency, window, bidir: request.bidir }
    }

    fn area_len(&self) -> u64 {
        self.size.saturating_mul(self.window).max(self.size.min(AUDIT_SIZE) * AUDIT_ROUNDS)
    }

    fn model(&self, scene: &Scene, flow: Pair) -> Transfers {
        let (size, slots, window) = match scene.batch.pass {
            Pass::Audit => (self.size.min(AUDIT_SIZE), AUDIT_ROUNDS, self.window.min(AUDIT_WINDOW)),
            _ => (self.size, self.window, self.window),
        };
        let earlier = scene
            .stage
            .incoming(flow.target)
            .into_iter()
            .take_while(|&other| other != flow)
            .count();
        let (local, remote) = (
            layout::area(0, 0),
            layout::area(u64::from(self.bidir) + earlier as u64, self.area_len()),
        );
        let (seed, rounds) = (scene.seed([flow.origin, flow.target]), scene.rounds(flow));
        Transfers { direction: self.direction, seed, local, remote, size, rounds, slots, window }
    }

    fn outgoing(scene: &Scene) -> Option<Pair> {
        scene.stage.outgoing().filter(|&flow| scene.rounds(flow) > 0)
    }
}

impl Script for TransferScript {
    fn work(&self) -> Work {
        Work {
            operations: Some(1),
            latency: self.latency,
            audit_rounds: Some(AUDIT_ROUNDS),
            ..Work::bandwidth(self.size)
        }
    }

    fn direction(&self) -> Direction {
        self.direction
    }

    fn order(&self, scene: &Scene, flow: Pair) -> Order {
        Order::Transfers(self.model(scene, flow))
    }

    fn reset(&self, scene: &Scene, buffer: &mut dyn Buffer) -> Result<()> {
        let own_end = Self::outgoing(scene).map(|flow| self.model(scene, flow).before().0);
        let far_ends =
            scene.incoming(scene.me).into_iter().map(|flow| self.model(scene, flow).before().1);
        own_end
            .into_iter()
            .chain(far_ends)
            .try_for_each(|span| layout::prepare(buffer, scene.me, &span))
    }

    fn verify(&self, scene: &Scene, buffer: &mut dyn Buffer) -> Result<()> {
        let arrived_here = match self.direction {
            Direction::Put => scene.incoming(scene.me),
            Direction::Get => Self::outgoing(scene).into_iter().collect(),
        };
        arrived_here.into_iter().try_for_each(|flow| {
            let model = self.model(scene, flow);
            let span = if self.direction == Direction::Put {
                model.at_target()
            } else {
                model.at_origin()
            };
            layout::inspect(buffer, scene.me, &span)
                .with_context(|| format!("PE {} -> PE {}", flow.origin, flow.target))
        })
    }
}
