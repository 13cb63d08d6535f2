//! `put-bw`, `get-bw`, `put-lat` and `get-lat`: one transfer a round, each to a slot of its own in the window.

use std::ops::RangeInclusive;

use anyhow::{Context, Result};
use bench_defs::pairs::Pair;
use bench_defs::request::Cache;
use bench_defs::size::{KIB, MIB};
use bench_defs::transfers::{self, Direction, Transfers};
use bench_defs::{Benchmark, Request, cache};

use super::layout::{self, SCRATCH_HALF};
use super::stage::Stage;
use super::trial::{Scene, Script};
use crate::engine::{Pass, Work};
use crate::memory::Buffer;
use crate::transport::Order;

/// Several windows, the last of them partly filled.
const AUDIT_ROUNDS: u64 = 5;
const AUDIT_WINDOW: u64 = 2;
const AUDIT_SIZE: u64 = 64 * KIB;
/// Enough transfers to show each device's share, unless they are very large.
const TRACED_BYTES: u64 = 256 * KIB;
const TRACED_ROUNDS: RangeInclusive<u64> = 4..=64;
const TRACED_AT_MOST: u64 = 16 * MIB;
/// A sample of this much dwarfs the burst that a shaped link lets through. Transfers under
/// [`FILLS_A_LINK`] are mostly headers, so their payload stays under the link's rate anyway.
const STEADY_BYTES: u64 = MIB;
pub const FILLS_A_LINK: u64 = 512;
/// Two directions whose rates are within this factor get the same window.
const EVEN_ENOUGH: f64 = 1.05;

pub struct TransferScript {
    direction: Direction,
    size: u64,
    latency: bool,
    window: u64,
    bidir: bool,
    /// The bytes for each origin's slots, in either cache.
    area_len: u64,
    /// By the seat of the origin.
    pub caches: Vec<Cache>,
    pub own_cache: Cache,
    pub windows: Windows,
}

/// How many transfers each flow has in flight.
#[derive(Clone)]
pub enum Windows {
    /// As many as the user says, or the default.
    Full,
    /// Fewer while the batches are short, so that each batch has this many windows.
    Several(u64),
    /// By the seat of the origin.
    Balanced(Vec<u64>),
}

/// The bytes that one origin's slots take at `size`.
pub fn area_len(request: &Request, benchmark: Benchmark, size: u64, origins: u64) -> u64 {
    TransferScript::new(request, benchmark, size, origins).area_len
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
        let mut script = Self {
            direction: direction(benchmark),
            size,
            latency,
            window,
            bidir: request.bidir,
            area_len: 0,
            caches: Vec::new(),
            own_cache: Cache::Origin,
            windows: Windows::Full,
        };
        let (slots, spacing) = script.slots(request.cache);
        script.area_len = spacing.saturating_mul(slots).max(size.min(AUDIT_SIZE) * AUDIT_ROUNDS);
        script
    }

    /// How many slots there are, and how far apart.
    fn slots(&self, cache: Cache) -> (u64, u64) {
        match cache {
            Cache::Origin => (self.window, self.size),
            Cache::Target => {
                let windows = (cache::operations(self.size, self.latency) / self.window).max(1);
                (windows * self.window, cache::spacing(self.size, self.latency))
            }
        }
    }

    fn window_in(&self, all_rounds: &[u64], seat: usize) -> u64 {
        match &self.windows {
            Windows::Full => self.window,
            // The same for all, since flows that share a queue get its rate in proportion to their windows.
            Windows::Several(count) => {
                let most = all_rounds.iter().max().expect("this PE is a member");
                (most / count).clamp(1, self.window)
            }
            Windows::Balanced(by_seat) => by_seat[seat],
        }
    }

    /// `rounds` rounds of `flow`, with no data chosen yet.
    fn placed(&self, stage: &Stage, flow: Pair, cache: Cache, rounds: u64) -> Transfers {
        let earlier = stage.incoming(flow.target).into_iter().take_while(|&other| other != flow);
        let area = u64::from(self.bidir) + earlier.count() as u64;
        let (slots, spacing) = self.slots(cache);
        Transfers {
            direction: self.direction,
            seed: 0,
            local: layout::area(0, 0),
            remote: layout::area(area, self.area_len),
            size: self.size,
            spacing,
            rounds,
            slots,
            window: self.window,
        }
    }

    fn model(&self, scene: &Scene, flow: Pair) -> Transfers {
        let cache = self.caches[scene.stage.seat(flow.origin)];
        let mut transfers = self.placed(scene.stage, flow, cache, scene.rounds(flow));
        transfers.seed = scene.seed([flow.origin, flow.target]);
        if cache == Cache::Origin {
            transfers.window =
                self.window_in(&scene.batch.all_rounds, scene.stage.seat(flow.origin));
            transfers.slots = transfers.window;
        }
        if scene.batch.pass == Pass::Audit {
            transfers.size = self.size.min(AUDIT_SIZE);
            transfers.spacing = transfers.size;
            transfers.slots = AUDIT_ROUNDS;
            transfers.window = self.window.min(AUDIT_WINDOW);
        }
        transfers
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
            rounds_per_reset: (self.own_cache == Cache::Target)
                .then(|| self.slots(Cache::Target).0),
            window_rounds: self.window,
            steady_rounds: if self.size < FILLS_A_LINK { 0 } else { STEADY_BYTES / self.size },
            ..Work::bandwidth(self.size)
        }
    }

    fn window(&self, all_rounds: &[u64], seat: usize) -> Option<u64> {
        let is_full = self.caches[seat] == Cache::Target;
        Some(if is_full { self.window } else { self.window_in(all_rounds, seat) })
    }

    fn trace(&self, stage: &Stage, flow: Pair) -> Order {
        let most = if self.latency { 2 * TRACED_ROUNDS.start() } else { *TRACED_ROUNDS.end() };
        let rounds = (TRACED_BYTES / self.size).clamp(*TRACED_ROUNDS.start(), most);
        let rounds = rounds.min(TRACED_AT_MOST.div_ceil(self.size));
        Order::Transfers(self.placed(stage, flow, Cache::Origin, rounds))
    }

    fn filler(&self, rounds: u64, window: u64) -> Order {
        let size = self.size.min(SCRATCH_HALF);
        let pieces = self.size / size;
        let window = if self.latency { 1 } else { window * pieces };
        Order::Transfers(layout::on_scratch(self.direction, size, rounds * pieces, window))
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

/// One direction of a pair, measured alone.
#[derive(Clone, Copy)]
pub struct Alone {
    pub seconds_per_round: f64,
    pub window: u64,
}

/// The window of `own` that takes as long as that of `other`, where neither may be above `most`.
///
/// The answer that ends a window queues behind the other direction's data, so the two directions
/// complete their windows in step, and equal windows would give both the slower one's rate.
pub fn balanced_window(own: Alone, other: Alone, most: u64) -> u64 {
    let is_slower = own.seconds_per_round >= other.seconds_per_round;
    let (slow, fast) = if is_slower { (own, other) } else { (other, own) };
    let ratio = slow.seconds_per_round / fast.seconds_per_round;
    if ratio < EVEN_ENOUGH {
        return own.window.max(other.window);
    }
    let slow_window = ((most as f64 / ratio) as u64).clamp(1, slow.window);
    if is_slower { slow_window } else { ((slow_window as f64 * ratio).round() as u64).min(most) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_windows_of_both_directions_take_equally_long() {
        let windows = |ratio: f64, slow_window, most| {
            let slow = Alone { seconds_per_round: ratio, window: slow_window };
            let fast = Alone { seconds_per_round: 1.0, window: 5 };
            [balanced_window(slow, fast, most), balanced_window(fast, slow, most)]
        };
        assert_eq!(windows(8.0, 4, 64), [4, 32]);
        assert_eq!(windows(8.0, 64, 64), [8, 64]);
        assert_eq!(windows(8.0, 1, 4), [1, 4]);
        assert_eq!(windows(1.02, 4, 64), [5, 5]);
    }
}
