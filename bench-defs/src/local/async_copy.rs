//! Copies from global to shared memory: the variants, and their known answers.

use super::pattern::{Mismatch, Pattern};
use super::region::Region;

/// The threads in a block of the benchmark.
pub const THREADS: u32 = 256;

/// A kernel of the benchmark. `depth` is the number of copies in flight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Loads into registers and stores to shared memory.
    Plain {
        width: u32,
    },
    CpAsync {
        width: u32,
        depth: u32,
    },
    /// Hopper's `cp.async.bulk`, of 8 KiB tiles.
    Bulk {
        depth: u32,
    },
}

impl Method {
    pub fn all() -> Vec<Self> {
        let widths = [4, 8, 16];
        let pipelined = |width| [1, 2, 4, 8].map(|depth| Self::CpAsync { width, depth });
        let plain = widths.map(|width| Self::Plain { width }).into_iter();
        let bulk = [1, 2, 4].map(|depth| Self::Bulk { depth });
        plain.chain(widths.into_iter().flat_map(pipelined)).chain(bulk).collect()
    }

    /// Its op, its variant and the name of its kernel.
    pub fn names(self) -> (&'static str, String, String) {
        match self {
            Self::Plain { width } => ("plain", format!("{width} B"), format!("plain_{width}")),
            Self::CpAsync { width, depth } => {
                ("cp.async", format!("{width} B, depth {depth}"), format!("async_{width}_{depth}"))
            }
            Self::Bulk { depth } => ("bulk", format!("depth {depth}"), format!("bulk_{depth}")),
        }
    }

    /// Why a card of compute capability `arch` cannot run it.
    pub fn waiver(self, arch: u32) -> Option<String> {
        match self {
            Self::Plain { .. } => None,
            Self::CpAsync { .. } => needs("cp.async", 80, arch),
            Self::Bulk { .. } => needs("the bulk copy", 90, arch),
        }
    }
}

fn needs(what: &str, least: u32, arch: u32) -> Option<String> {
    (arch < least).then(|| format!("{what} needs sm_{least}, and this GPU is sm_{arch}"))
}

/// The sum, modulo 2^64, of the first `words` words of `Pattern::ramp(base)`.
pub fn ramp_sum(base: u32, words: u64) -> u64 {
    let triangle = |n: u128| n * n.saturating_sub(1) / 2;
    let sum_below = |end: u128| (end >> 32) * triangle(1 << 32) + triangle(end & 0xffff_ffff);
    (sum_below(u128::from(base) + u128::from(words)) - sum_below(base.into())) as u64
}

/// A case of `check async-copy`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Case {
    pub element_bytes: u32,
    pub threads: u32,
}

impl Case {
    /// The shared memory that the block's barrier takes.
    pub const BARRIER_BYTES: u32 = 16;

    pub fn all() -> impl Iterator<Item = Self> {
        let blocks = |element_bytes| [1, 32, 64].map(|threads| Self { element_bytes, threads });
        [1, 2, 4, 8, 16].into_iter().flat_map(blocks)
    }

    pub fn waiver(arch: u32) -> Option<String> {
        needs("cp.async", 80, arch)
    }

    /// The copies per thread: 1, 2, 3, 5, 9 and so on, and last as many as fit in `room` bytes.
    pub fn counts(self, room: u32) -> impl Iterator<Item = u32> {
        let most = room / (self.element_bytes * self.threads);
        let series = std::iter::once(1).chain((0..).map(|power| (1 << power) + 1));
        series.take_while(move |&count| count < most).chain([most])
    }

    /// Judges shared memory as the block saw it: `pattern` where it copied, and poison beyond.
    pub fn check(self, count: u32, pattern: Pattern, shared: &[u32]) -> Result<(), Mismatch> {
        let copied = u64::from(count * self.element_bytes * self.threads);
        let room = Region::whole([shared.len() as u64 * 4, 1, 1]);
        Region { extent: [copied, 1, 1], ..room }.check(pattern, 0, shared)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::local::pattern::words;

    #[test]
    fn counts_grow_until_shared_memory_is_full() {
        let case = Case { element_bytes: 16, threads: 64 };
        assert!(case.counts(48 << 10).eq([1, 2, 3, 5, 9, 17, 33, 48]));
        assert!(case.counts(33 << 10).eq([1, 2, 3, 5, 9, 17, 33]));
    }

    #[test]
    fn older_cards_are_told_what_they_lack() {
        let runnable = |arch| Method::all().iter().filter(|m| m.waiver(arch).is_none()).count();
        assert_eq!([75, 80, 90].map(runnable), [3, 15, 18]);
    }

    proptest! {
        #![proptest_config(crate::local::seeded())]

        #[test]
        fn the_closed_form_is_the_sum_also_where_the_ramp_wraps(
            base in prop_oneof![any::<u32>(), u32::MAX - 3000..], count in 0..3000u64,
        ) {
            let sum: u64 = (0..count).map(|index| u64::from(Pattern::ramp(base).word(index))).sum();
            prop_assert_eq!(ramp_sum(base, count), sum);
        }

        #[test]
        fn an_element_that_has_not_arrived_or_one_too_many_is_rejected(
            case in prop::sample::select(Case::all().collect::<Vec<_>>()), count in 1..4u32, base: u32,
        ) {
            let pattern = Pattern::ramp(base);
            let judge = |elements: u32| {
                let mut shared = pattern.bytes((elements * case.element_bytes) as usize);
                shared.extend(&pattern.inverse().bytes(4096)[shared.len()..]);
                case.check(count, pattern, &words(&shared).collect::<Vec<_>>())
            };
            let elements = count * case.threads;
            prop_assert_eq!(judge(elements), Ok(()));
            prop_assert!(judge(elements - 1).is_err() && judge(elements + 1).is_err());
        }
    }
}
