//! The grid that carries out a batch. The best one differs by path, so a few are tried.

use anyhow::Result;
use bench_defs::size::KIB;

/// A later candidate must win by this factor, so that noise does not change the settings between launches.
const CLEAR_GAIN: f64 = 1.02;
/// Once a grid is this much slower than the best, smaller ones will be too.
const HOPELESS: f64 = 1.15;
/// How long a candidate is tried, and the round that is too long to try several.
const TRIAL_SECONDS: f64 = 250e-6;
const SLOW_ROUND_SECONDS: f64 = 0.1;
/// So many bytes are spread over the whole L2, and no multiprocessor is nearer to them than another.
const IN_BOTH_HALVES: u64 = 256 * KIB;

/// A batch, as far as its grid depends on it.
pub trait Divisible {
    /// Its kernels can put a barrier between rounds.
    const HAS_BARRIER: bool;

    fn bytes_per_round(&self) -> u64;
    /// The same with so many rounds, or for transfers windows.
    fn with_rounds(&self, rounds: u64) -> Self;
    /// The threads for one operation at a time.
    fn serial_threads(&self) -> u32;
    /// Ways to divide a round or window among `blocks`: the bytes of a piece, and how many blocks get any.
    fn divisions(&self, blocks: u64, threads: u32) -> Vec<(u64, u64)>;
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Asked {
    pub blocks: Option<u32>,
    pub threads: Option<u32>,
    pub round_barrier: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    pub blocks: u32,
    pub threads: u32,
    /// For transfers, the bytes that a block moves at a time.
    pub piece: u64,
    pub round_barrier: bool,
    /// For a single block, where it should run.
    pub multiprocessor: Option<u32>,
    /// Not all of its working blocks are on the GPU at once.
    pub in_waves: bool,
}

/// For one operation at a time: a thread for an atomic, a block for a transfer.
///
/// A large GPU's L2 has two halves, and a word in the far one takes almost twice as long. Which is near
/// depends on the multiprocessor, so without a choice the figure would be a coin toss.
pub fn serial(batch: &impl Divisible, max_threads: u32) -> Vec<Shape> {
    let threads = batch.serial_threads().min(max_threads);
    let choices = if batch.bytes_per_round() < IN_BOTH_HALVES { 16 } else { 1 };
    // Multiprocessors come in pairs, and consecutive pairs lie in different clusters.
    let on_pair = |pair: u32| Shape {
        blocks: 1,
        threads,
        multiprocessor: Some(2 * pair),
        ..Shape::default()
    };
    (0..choices).map(on_pair).collect()
}

/// Groups of shapes, from the grid that fills the GPU down to a single block. `resident` gives how
/// many blocks of so many threads the GPU holds.
pub fn candidates<B: Divisible>(
    batch: &B,
    asked: Asked,
    multiprocessors: u32,
    max_threads: u32,
    resident: impl Fn(u32) -> Result<u32>,
) -> Result<Vec<Vec<Shape>>> {
    let mut groups: Vec<Vec<Shape>> = Vec::new();
    for most in [u32::MAX, 4 * multiprocessors, multiprocessors, 32, 4, 1] {
        let mut group = Vec::new();
        // Small blocks spread a small buffer over more multiprocessors.
        for threads in asked.threads.map_or(vec![256, 64, max_threads], |threads| vec![threads]) {
            let fit = resident(threads)?.max(1);
            let blocks = u64::from(asked.blocks.unwrap_or(most.min(fit)));
            for (piece, useful) in batch.divisions(blocks, threads) {
                let blocks = asked.blocks.unwrap_or(blocks.min(useful) as u32);
                let round_barrier = asked.round_barrier && B::HAS_BARRIER;
                let shape = Shape {
                    blocks,
                    threads,
                    piece,
                    round_barrier,
                    in_waves: useful.min(blocks.into()) > fit.into(),
                    multiprocessor: None,
                };
                if !groups.iter().flatten().chain(&group).any(|known| *known == shape) {
                    group.push(shape);
                }
            }
        }
        groups.extend((!group.is_empty()).then_some(group));
    }
    Ok(groups)
}

/// `time` gives the seconds that a shape takes for so many rounds.
pub fn fastest(
    groups: Vec<Vec<Shape>>,
    mut time: impl FnMut(Shape, u64) -> Result<f64>,
) -> Result<Shape> {
    let first = groups[0][0];
    if groups.concat().len() == 1 {
        return Ok(first);
    }
    let mut rounds = 1;
    let mut best = (first, time(first, rounds)?);
    if best.1 > SLOW_ROUND_SECONDS {
        return Ok(first);
    }
    while best.1 < TRIAL_SECONDS / 2.0 && rounds < 1 << 20 {
        rounds *= (TRIAL_SECONDS / best.1).min(64.0) as u64;
        best.1 = time(first, rounds)?;
    }
    for group in groups {
        let mut group_best = f64::INFINITY;
        for shape in group {
            let seconds = time(shape, rounds)?;
            group_best = group_best.min(seconds);
            if seconds * if shape == best.0 { 1.0 } else { CLEAR_GAIN } < best.1 {
                best = (shape, seconds);
            }
        }
        if group_best > best.1 * HOPELESS {
            break;
        }
    }
    Ok(best.0)
}

#[cfg(test)]
mod tests {
    use bench_defs::atomics::{AtomicModel, AtomicRounds};
    use bench_defs::{Op, Width};

    use super::*;

    fn on_hopper(ops_per_round: u64, asked: Asked) -> Vec<Vec<Shape>> {
        let model = AtomicModel::sweep(Op::Add, Width::Bits64, 0, ops_per_round, 1);
        candidates(
            &AtomicRounds { model, rounds: 0..1, window: None },
            asked,
            132,
            1024,
            |threads| Ok(132 * (2048 / threads)),
        )
        .unwrap()
    }

    fn best(ops_per_round: u64, seconds_per_round: fn(Shape) -> f64) -> (u32, u32) {
        let shape = fastest(on_hopper(ops_per_round, Asked::default()), |shape, rounds| {
            Ok(seconds_per_round(shape) * rounds as f64)
        })
        .unwrap();
        (shape.blocks, shape.threads)
    }

    #[test]
    fn the_full_grid_stands_unless_another_clearly_wins() {
        assert_eq!(
            best(1 << 20, |shape| if shape.blocks == 1056 { 1e-6 } else { 0.99e-6 }),
            (1056, 256)
        );
        // As through a proxy, where more threads only get in each other's way.
        assert_eq!(
            best(1 << 20, |shape| f64::from((shape.blocks * shape.threads).max(1024)).sqrt()
                * 1e-6),
            (4, 256)
        );
    }

    #[test]
    fn no_grid_of_our_own_runs_in_waves_or_has_idle_blocks() {
        for shape in on_hopper(1 << 30, Asked::default()).concat() {
            assert!(!shape.in_waves && shape.blocks * shape.threads <= 132 * 2048, "{shape:?}");
        }
        assert!(on_hopper(1, Asked::default()).concat().iter().all(|shape| shape.blocks == 1));
    }

    #[test]
    fn the_users_grid_is_used_as_it_is() {
        let asked = Asked { blocks: Some(1000), threads: Some(1024), round_barrier: false };
        let shape = Shape { blocks: 1000, threads: 1024, in_waves: true, ..Shape::default() };
        assert_eq!(on_hopper(1 << 30, asked), [[shape]]);
        assert_eq!(on_hopper(1, asked), [[Shape { in_waves: false, ..shape }]]);
    }
}
