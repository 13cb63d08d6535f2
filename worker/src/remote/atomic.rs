//! `atomic-bw` and `atomic-lat`: one atomic on each word of the target's buffer, round after round.

use anyhow::{Context, Result, ensure};
use bench_defs::atomics::{Atomics, Layout};
use bench_defs::pairs::Pair;
use bench_defs::transfers::Direction;
use bench_defs::{Op, Request, Width};

use super::layout;
use super::trial::{Scene, Script};
use crate::engine::{Pass, Work};
use crate::memory::Buffer;
use crate::transport::Order;

/// Together, more than a default window holds, and few enough for a path that takes 30 us for each.
const AUDIT_ROUNDS: u64 = 3;
const AUDIT_WORDS: u64 = 96;

pub struct AtomicScript {
    pub op: Op,
    pub width: Width,
    pub size: u64,
    pub contend: bool,
    pub latency: bool,
    /// Whether the operations on one word take effect in a known order.
    pub ordered: bool,
}

/// The bytes that `origins` origins hit at `size`.
pub fn area_len(request: &Request, size: u64, origins: u64) -> u64 {
    let audit = AUDIT_ROUNDS * AUDIT_WORDS * request.width.bytes() * origins;
    if request.contend { audit } else { size.max(audit) }
}

impl AtomicScript {
    fn words(&self) -> u64 {
        self.size / self.width.bytes()
    }

    /// What all origins together do to `target`.
    fn model(&self, scene: &Scene, target: u32) -> Atomics {
        let (layout, ops_per_round) = match scene.batch.pass {
            Pass::Audit => (Layout::Spread, self.words().min(AUDIT_WORDS)),
            _ if self.contend => (Layout::OneWord, self.words()),
            _ => (Layout::Sweep, self.words()),
        };
        Atomics {
            op: self.op,
            width: self.width,
            layout,
            seed: scene.seed([target, target]),
            offset: layout::area(0, 0),
            ops_per_round,
            rounds: scene.incoming(target).into_iter().map(|flow| scene.rounds(flow)).sum(),
            // With one operation on each word there is no order to lose.
            ordered: self.ordered || layout == Layout::Spread,
        }
    }

    fn check(&self, scene: &Scene, buffer: &mut dyn Buffer) -> Result<()> {
        let model = self.model(scene, scene.me);
        let after = model.after();
        layout::inspect(buffer, scene.me, &after)?;
        if !self.op.fetches() {
            return Ok(());
        }
        let expected = match model.is_chained() {
            true => model.link_sum(&buffer.read(after.offset, after.len)?),
            false => model.fetched_sum(),
        };
        let checksums = scene.incoming(scene.me).into_iter().map(|flow| scene.checksum(flow));
        let actual = checksums.fold(0, u64::wrapping_add) & self.width.mask();
        let last = after.len - self.width.bytes();
        ensure!(
            actual == expected,
            "wrong fetched values from offset 0 to {last}, by their checksum: expected {expected:#x}, actual {actual:#x}"
        );
        Ok(())
    }
}

impl Script for AtomicScript {
    fn work(&self) -> Work {
        let work = Work::bandwidth(self.size);
        // Steps are counted in 64 bits.
        let max_rounds = work.max_rounds.min((1 << 52) / self.words()).max(1);
        Work {
            operations: Some(self.words()),
            latency: self.latency,
            audit_rounds: Some(AUDIT_ROUNDS),
            max_rounds,
            ..work
        }
    }

    fn direction(&self) -> Direction {
        Direction::Put
    }

    fn order(&self, scene: &Scene, flow: Pair) -> Order {
        let earlier = scene.incoming(flow.target).into_iter().take_while(|&other| other != flow);
        let first: u64 = earlier.map(|other| scene.rounds(other)).sum();
        Order::Atomics(self.model(scene, flow.target), first..first + scene.rounds(flow))
    }

    fn reset(&self, scene: &Scene, buffer: &mut dyn Buffer) -> Result<()> {
        match scene.incoming(scene.me)[..] {
            [] => Ok(()),
            _ => layout::prepare(buffer, scene.me, &self.model(scene, scene.me).before()),
        }
    }

    fn verify(&self, scene: &Scene, buffer: &mut dyn Buffer) -> Result<()> {
        match scene.incoming(scene.me)[..] {
            [] => Ok(()),
            [Pair { origin, target }] => {
                self.check(scene, buffer).with_context(|| format!("PE {origin} -> PE {target}"))
            }
            _ => self.check(scene, buffer).with_context(|| format!("all PEs -> PE {}", scene.me)),
        }
    }
}
