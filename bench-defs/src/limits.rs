//! Which requests make sense, so that the others are refused before anything is launched.

use crate::catalogue::Family;
use crate::request::{Memory, Pairs, Traffic};
use crate::size::{self, TIB};
use crate::{Benchmark, Request, Transport};

/// Enough for every pair of 1,024 PEs, and few enough for one process to hold and render.
pub const MAX_POINTS: u64 = 2_000_000;
pub const MAX_SIZE: u64 = 1024 * TIB;
pub const MAX_ROUNDS: u64 = 1_000_000_000;
pub const MAX_WINDOW: u64 = 65_536;
pub const MAX_CTAS: u64 = 1 << 20;
/// CUDA's own limit.
pub const MAX_THREADS_PER_CTA: u64 = 1024;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(String);

macro_rules! refuse_if {
    ($condition:expr, $($message:tt)*) => {
        if $condition {
            return Err(Invalid(format!($($message)*)));
        }
    };
}

impl Request {
    /// Whether this can be run on `pes` PEs. [`Request::sizes`] may panic on a request that cannot.
    pub fn validate(&self, pes: u32) -> Result<(), Invalid> {
        self.validate_numbers()?;
        self.validate_memory()?;
        for &benchmark in &self.benchmarks {
            let largest = self.sizes(benchmark).last().copied();
            let word = self.width.bytes();
            refuse_if!(
                largest.is_none(),
                "{benchmark} has nothing to measure: --max-size is less than one {word}-byte word"
            );
            let rounds = self.iters.max(self.warmup_iters).unwrap_or(1);
            refuse_if!(
                largest.and_then(|bytes| bytes.checked_mul(rounds)).is_none(),
                "{rounds} rounds of {benchmark}'s largest size are more bytes than 64 bits can count"
            );
            refuse_if!(
                benchmark.is_remote() && pes < 2,
                "{benchmark} runs between two PEs, and this job has one: start at least two"
            );
        }
        let points = self.benchmarks.iter().map(|&benchmark| self.points(benchmark, pes));
        let points: u128 = points.sum();
        refuse_if!(
            points > MAX_POINTS.into(),
            "this sweep has {points} points, and the limit is {MAX_POINTS}: \
             ask for fewer sizes (-b, -e, -f), operations (-a) or --pairs"
        );
        Ok(())
    }

    fn validate_numbers(&self) -> Result<(), Invalid> {
        for (flag, bytes) in [("--min-size", self.min_size), ("--max-size", self.max_size)] {
            refuse_if!(bytes == Some(0), "{flag} must be at least 1 byte");
            let (asked, limit) = (size::format(bytes.unwrap_or(1)), size::format(MAX_SIZE));
            refuse_if!(
                bytes > Some(MAX_SIZE),
                "{flag}: a buffer of {asked} cannot fit in memory; the limit is {limit}"
            );
        }
        if let (Some(min), Some(max)) = (self.min_size, self.max_size) {
            let (low, high) = (size::format(min), size::format(max));
            refuse_if!(min > max, "--min-size ({low}) is above --max-size ({high})");
        }
        refuse_if!(self.step < 2, "--step multiplies each size, so it must be at least 2");
        for (flag, value, least, most) in [
            ("--iters", self.iters, 1, MAX_ROUNDS),
            ("--warmup-iters", self.warmup_iters, 0, MAX_ROUNDS),
            ("--window", self.window, 1, MAX_WINDOW),
            ("--ctas", self.ctas.map(u64::from), 1, MAX_CTAS),
            ("--threads-per-cta", self.threads_per_cta.map(u64::from), 1, MAX_THREADS_PER_CTA),
        ] {
            let value = value.unwrap_or(least);
            refuse_if!(
                !(least..=most).contains(&value),
                "{flag} must be from {least} to {most}, not {value}"
            );
        }
        Ok(())
    }

    fn validate_memory(&self) -> Result<(), Invalid> {
        let (Some(transport), Some(memory)) = (self.transport, self.memory) else { return Ok(()) };
        let possible = match memory {
            Memory::Host => !transport.is_gpu(),
            Memory::Gpu => transport != Transport::Shm,
        };
        refuse_if!(
            !possible,
            "--transport {transport} cannot use --memory {memory}; mpi and ucx can"
        );
        Ok(())
    }

    /// For a benchmark within one PE this leaves out its variants, which depend on the GPUs found.
    fn points(&self, benchmark: Benchmark, pes: u32) -> u128 {
        let pes = u128::from(pes);
        let pairs = match (self.traffic, self.pairs) {
            (Traffic::Incast, _) => pes - 1,
            (_, Pairs::First) => 1,
            (_, Pairs::Ring) => pes,
            (_, Pairs::All) => pes * (pes - 1) / if self.bidir { 2 } else { 1 },
        };
        let each_size = match benchmark.entry().family {
            Family::Atomic => pairs * self.ops.len() as u128,
            Family::Transfer => pairs,
            Family::Local => pes,
        };
        each_size * self.sizes(benchmark).len() as u128
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Op, Width};

    #[test]
    fn all_pairs_of_1024_pes_are_allowed_at_one_size_but_not_over_a_sweep() {
        let sweep = Request {
            benchmarks: vec![Benchmark::AtomicBw],
            ops: vec![Op::Add],
            pairs: Pairs::All,
            ..Request::default()
        };
        assert!(sweep.validate(1024).unwrap_err().0.contains("has 20951040 points"));
        assert_eq!(Request { max_size: Some(8), ..sweep }.validate(1024), Ok(()));
    }

    #[test]
    fn four_bytes_hold_only_the_narrow_word() {
        let request = Request { max_size: Some(4), ..Request::default() };
        assert!(request.validate(2).unwrap_err().0.contains("8-byte word"));
        assert_eq!(Request { width: Width::Bits32, ..request }.validate(2), Ok(()));
    }

    #[test]
    fn one_pe_is_enough_within_a_pe() {
        assert!(Request::default().validate(1).is_err());
        let local = Request { benchmarks: vec![Benchmark::Memset], ..Request::default() };
        assert_eq!(local.validate(1), Ok(()));
    }
}
