//! `atomic-bw` and `atomic-lat`: one atomic on each word of the target's buffer, round after round.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use bench_defs::atomics::{Atomics, Layout};
use bench_defs::pairs::Pair;
use bench_defs::request::Cache;
use bench_defs::{Benchmark, Op, Request, Width, cache};

use super::layout::{self, SCRATCH_HALF};
use super::stage::Stage;
use super::trial::{Scene, Script};
use crate::engine::{Pass, Work};
use crate::memory::Buffer;
use crate::transport::Order;

/// Together, more than a default window holds, and few enough for a path that takes 30 us for each.
const AUDIT_ROUNDS: u64 = 3;
const AUDIT_WORDS: u64 = 96;
/// The most atomics that it takes to see their path.
const TRACED: u64 = 64;

pub struct AtomicScript {
    pub op: Op,
    pub width: Width,
    pub size: u64,
    pub contend: bool,
    pub latency: bool,
    /// Whether the operations on one word take effect in a known order.
    pub ordered: bool,
    pub cache: Cache,
    /// The atomics in flight, if the transport has a window.
    pub window: Option<u64>,
}

/// The bytes that `origins` origins hit at `size`, in either cache.
pub fn area_len(request: &Request, benchmark: Benchmark, size: u64, origins: u64) -> u64 {
    let word = request.width.bytes();
    let latency = benchmark.entry().latency;
    let audit = AUDIT_ROUNDS * AUDIT_WORDS * word * origins;
    let small_rounds = cache::operations(word, latency) * cache::spacing(word, latency);
    let large_round =
        if request.contend { 0 } else { size.saturating_add(cache::spacing(word, false)) };
    audit.max(small_rounds).max(large_round)
}

impl AtomicScript {
    fn words(&self) -> u64 {
        self.size / self.width.bytes()
    }

    /// The engine's rounds in one of the user's.
    fn parts(&self) -> u64 {
        match self.cache {
            Cache::Target if !self.contend => {
                cache::batches_per_round(self.words(), self.width.bytes())
            }
            _ => 1,
        }
    }

    fn ops_per_round(&self) -> u64 {
        self.words().div_ceil(self.parts())
    }

    /// What all origins together do to `target`, and the rounds that are `origin`'s among those.
    fn model(&self, scene: &Scene, target: u32, origin: u32) -> (Atomics, Range<u64>) {
        let flows = scene.incoming(target);
        let offset = layout::area(0, 0);
        let mut atomics = Atomics {
            layout: if self.contend { Layout::OneWord } else { Layout::Sweep },
            seed: scene.seed([target, target]),
            ordered: self.ordered,
            ..Atomics::sweep(self.op, self.width, offset, self.ops_per_round(), 0)
        };
        let mut rounds: Vec<u64> = flows.iter().map(|&flow| scene.rounds(flow)).collect();
        if scene.batch.pass == Pass::Audit {
            atomics.layout = Layout::Spread;
            atomics.ops_per_round = self.words().min(AUDIT_WORDS);
            // With one operation on each word there is no order to lose.
            atomics.ordered = true;
        } else if self.cache == Cache::Target {
            // Each round has words of its own, which every origin hits. All have the same rounds.
            atomics.sets = rounds[0];
            atomics.spacing = cache::spacing(self.width.bytes(), self.latency);
            rounds.fill(1);
        }
        atomics.rounds = rounds.iter().sum();
        let own = flows.iter().position(|flow| flow.origin == origin).unwrap_or(0);
        let first = rounds[..own].iter().sum();
        (atomics, first..first + rounds[own])
    }

    fn on_scratch(&self, ops_per_round: u64, rounds: u64) -> Order {
        let atomics = Atomics {
            layout: if self.contend { Layout::OneWord } else { Layout::Sweep },
            ..Atomics::sweep(self.op, self.width, SCRATCH_HALF, ops_per_round, rounds)
        };
        Order::Atomics(atomics, 0..rounds)
    }

    fn check(&self, scene: &Scene, buffer: &mut dyn Buffer) -> Result<()> {
        let (model, _) = self.model(scene, scene.me, scene.me);
        let after = model.after();
        layout::inspect(buffer, scene.me, &after)?;
        if !self.op.fetches() {
            return Ok(());
        }
        let expected = match model.is_chained() {
            true => model.link_sum(&buffer.read(after.offset, after.extent())?),
            false => model.fetched_sum(),
        };
        let checksums = scene.incoming(scene.me).into_iter().map(|flow| scene.checksum(flow));
        let actual = checksums.fold(0, u64::wrapping_add) & self.width.mask();
        let last = after.extent() - self.width.bytes();
        ensure!(
            actual == expected,
            "wrong fetched values from offset 0 to {last}, by their checksum: expected {expected:#x}, actual {actual:#x}"
        );
        Ok(())
    }
}

impl Script for AtomicScript {
    fn work(&self) -> Work {
        let operations = self.ops_per_round();
        let work = Work::bandwidth(operations * self.width.bytes());
        let window = self.window(&[], 0).unwrap_or(1);
        let per_reset = cache::operations(self.width.bytes(), self.latency) / operations;
        Work {
            operations: Some(operations),
            latency: self.latency,
            audit_rounds: Some(AUDIT_ROUNDS),
            // Steps are counted in 64 bits.
            max_rounds: work.max_rounds.min((1 << 52) / operations).max(1),
            rounds_per_reset: (self.cache == Cache::Target).then_some(per_reset.max(1)),
            parts: self.parts(),
            window_rounds: match self.window {
                Some(_) => window / num_integer::gcd(window, operations),
                // A kernel waits only at its end.
                None => work.max_rounds,
            },
            ..work
        }
    }

    fn window(&self, _: &[u64], _: usize) -> Option<u64> {
        self.window.map(|window| if self.latency { 1 } else { window })
    }

    fn order(&self, scene: &Scene, flow: Pair) -> Order {
        let (atomics, rounds) = self.model(scene, flow.target, flow.origin);
        Order::Atomics(atomics, rounds)
    }

    fn trace(&self, _: &Stage, _: Pair) -> Order {
        if self.latency { self.on_scratch(1, TRACED / 8) } else { self.on_scratch(TRACED, 1) }
    }

    fn filler(&self, rounds: u64, _: u64) -> Order {
        let words = self.ops_per_round().min(SCRATCH_HALF / self.width.bytes());
        self.on_scratch(words, rounds * self.ops_per_round() / words)
    }

    fn reset(&self, scene: &Scene, buffer: &mut dyn Buffer) -> Result<()> {
        match scene.incoming(scene.me)[..] {
            [] => Ok(()),
            _ => {
                layout::prepare(buffer, scene.me, &self.model(scene, scene.me, scene.me).0.before())
            }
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
