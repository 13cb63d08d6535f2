//! Sums over many subsets of the launches, which is all that the permutation tests need.

use rand::rngs::Xoshiro256PlusPlus as Random;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

/// Up to this many subsets all are used, and beyond it this many are drawn.
pub const DRAWS: usize = 4096;

/// The same subsets serve every point, which keeps the correlation between points.
pub struct Subsets {
    pub count: usize,
    /// For each eight launches, a byte a subset.
    members: Vec<Vec<u8>>,
}

impl Subsets {
    /// The blocks whose sign is changed. The first subset is empty: it is what was observed.
    pub fn sign_changes(blocks: usize) -> Self {
        // Changing every sign leaves |t| as it is, so the last block can keep its own.
        let free = blocks.saturating_sub(1);
        if free <= DRAWS.ilog2() as usize {
            return Self::new(blocks, 1 << free, |subset, members| {
                members.extend((0..free).filter(|block| subset >> block & 1 == 1));
            });
        }
        let mut random = generator();
        Self::new(blocks, DRAWS, |subset, members| {
            members.extend((0..free).filter(|_| subset > 0 && random.random()));
        })
    }

    /// The launches that are called the baseline's. The first subset is the true one, `0..first`.
    pub fn relabellings(first: usize, second: usize) -> Self {
        let mut random = generator();
        let mut order: Vec<usize> = (0..first + second).collect();
        Self::new(first + second, DRAWS, |_, members| {
            members.extend(&order[..first]);
            order.shuffle(&mut random);
        })
    }

    fn new(items: usize, count: usize, mut choose: impl FnMut(usize, &mut Vec<usize>)) -> Self {
        let mut members = vec![vec![0; count]; items.div_ceil(8)];
        let mut chosen = Vec::new();
        (0..count).for_each(|subset| {
            chosen.clear();
            choose(subset, &mut chosen);
            chosen.iter().for_each(|item| members[item / 8][subset] |= 1 << (item % 8));
        });
        Self { count, members }
    }

    pub fn sums(&self, values: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.count];
        for (eight, members) in values.chunks(8).zip(&self.members) {
            let mut table = [0.0; 256];
            for byte in 1..1_usize << eight.len() {
                table[byte] = table[byte & (byte - 1)] + eight[byte.trailing_zeros() as usize];
            }
            for (sum, &byte) in sums.iter_mut().zip(members) {
                *sum += table[usize::from(byte)];
            }
        }
        sums
    }
}

/// Seeded, so that the same results always get the same verdicts.
fn generator() -> Random {
    Random::seed_from_u64(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_blocks_give_every_sign_change_once() {
        let bits: Vec<f64> = (0..10).map(|bit| f64::from(1 << bit)).collect();
        assert_eq!(Subsets::sign_changes(10).sums(&bits), Vec::from_iter((0..512).map(f64::from)));
    }

    #[test]
    fn relabellings_keep_the_sizes_and_start_with_the_truth() {
        let subsets = Subsets::relabellings(7, 12);
        assert!(subsets.sums(&[1.0; 19]).iter().all(|&size| size == 7.0));
        let bits: Vec<f64> = (0..19).map(|bit| f64::from(1 << bit)).collect();
        let sums = subsets.sums(&bits);
        assert_eq!(sums[0], 127.0);
        assert!(sums.iter().filter(|&&sum| sum == 127.0).count() < 4);
    }
}
