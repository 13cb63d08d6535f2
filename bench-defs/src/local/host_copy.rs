//! Copies between the CPU and the GPU: the variants, and the small copies of the check.

use itertools::iproduct;
use strum::VariantArray;

use super::few_sizes;
use super::pattern::{Mismatch, Pattern};
use crate::named::named;
use crate::size::MIB;
use crate::{Request, Sizes};

pub const SIZES: Sizes = Sizes::Bytes(1, 256 * MIB);

named! {
    pub enum Method {
        Pageable,
        Pinned,
        /// A kernel that reads or writes mapped host memory.
        Kernel,
        Gdrcopy,
    }
}

named! {
    pub enum Direction {
        ToGpu,
        ToHost,
    }
}

impl Direction {
    /// The source and the destination, given the host's and the GPU's. Also the other way round.
    pub fn order<T>(self, host: T, gpu: T) -> [T; 2] {
        if self == Self::ToGpu { [host, gpu] } else { [gpu, host] }
    }
}

named! {
    /// Where the GPU's buffer comes from.
    pub enum Allocator {
        /// `cuMemAlloc`.
        Device,
        Vmm,
    }
}

named! {
    pub enum Data {
        WalkingBit,
        Ramp,
    }
}

impl Data {
    pub fn pattern(self, seed: u32) -> Pattern {
        match self {
            Self::WalkingBit => Pattern::walking_bit(seed),
            Self::Ramp => Pattern::ramp(seed),
        }
    }

    /// Samples take the patterns in turn.
    pub fn of_sample(sample: u64) -> Self {
        Self::VARIANTS[sample as usize % Self::VARIANTS.len()]
    }
}

/// GDRCopy pins and maps whole pages of this size.
pub const GPU_PAGE: u64 = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Way {
    pub method: Method,
    pub direction: Direction,
    pub allocator: Allocator,
}

impl Way {
    pub fn all() -> Vec<Self> {
        let all = iproduct!(Allocator::VARIANTS, Direction::VARIANTS, Method::VARIANTS);
        all.map(|(&allocator, &direction, &method)| Self { method, direction, allocator }).collect()
    }

    /// The size of each point, and whether it is a latency. Unless the user names the largest size,
    /// latencies end at 1 MiB, as does GDRCopy, whose reads are very slow.
    pub fn sweep(self, request: &Request) -> Vec<(u64, bool)> {
        let few = few_sizes(request, SIZES);
        let rates = match self.allocator {
            Allocator::Device => request.sizes(SIZES),
            Allocator::Vmm => few.clone(),
        };
        let small = request.max_size.or(request.min_size).map_or(MIB, |named| named.max(MIB));
        let rates =
            rates.into_iter().filter(|&size| size <= small || self.method != Method::Gdrcopy);
        let latencies = few.into_iter().filter(|&size| size <= small);
        rates.map(|size| (size, false)).chain(latencies.map(|size| (size, true))).collect()
    }
}

/// One copy of `check host-copy`, between two buffers of [`Self::BUFFER`] bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SmallCopy {
    pub from: usize,
    pub to: usize,
    pub size: usize,
}

impl SmallCopy {
    pub const BUFFER: usize = 512;

    /// Sizes 1 to 257 at odd offsets, each with both ends aligned alike and aligned differently,
    /// since copies take different paths for the two.
    pub fn all() -> impl Iterator<Item = Self> {
        (1..=257).flat_map(|size| {
            let from = 65 + size % 8 * 2;
            [from + 16, from + 2 + size % 7 * 2].map(|to| Self { from, to, size })
        })
    }

    /// The source and the destination beforehand. No byte of the destination is what a copy would
    /// bring there, also if it ran over.
    pub fn before(self, pattern: Pattern) -> (Vec<u8>, Vec<u8>) {
        let mut destination = pattern.inverse().bytes(Self::BUFFER);
        destination.rotate_right(self.to - self.from);
        (pattern.bytes(Self::BUFFER), destination)
    }

    /// Judges the whole destination afterwards.
    pub fn check(self, pattern: Pattern, destination: &[u8]) -> Result<(), Mismatch> {
        let (source, mut expected) = self.before(pattern);
        expected[self.to..][..self.size].copy_from_slice(&source[self.from..][..self.size]);
        Mismatch::between(&expected, destination)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn every_size_is_copied_at_odd_offsets_between_guards() {
        assert!(SmallCopy::all().step_by(2).map(|copy| copy.size).eq(1..=257));
        for SmallCopy { from, to, size } in SmallCopy::all() {
            assert!(
                from % 2 == 1 && to % 2 == 1 && to >= 64 && to + size + 64 <= SmallCopy::BUFFER
            );
        }
    }

    #[test]
    fn slow_series_stop_at_a_mebibyte_unless_the_user_asks_for_more() {
        let largest = |method, max_size, latency| {
            let way = Way { method, direction: Direction::ToHost, allocator: Allocator::Device };
            let sweep = way.sweep(&Request { max_size, ..Request::default() });
            sweep.iter().filter(|point| point.1 == latency).map(|point| point.0 / MIB).max()
        };
        assert_eq!(largest(Method::Pinned, None, false), Some(256));
        assert_eq!(largest(Method::Pinned, None, true), Some(1));
        assert_eq!(largest(Method::Gdrcopy, None, false), Some(1));
        assert_eq!(largest(Method::Gdrcopy, Some(8 * MIB), true), Some(8));
    }

    proptest! {
        #![proptest_config(crate::local::seeded())]

        #[test]
        fn a_copy_that_is_a_byte_short_or_long_at_either_end_is_rejected(
            copy in prop::sample::select(SmallCopy::all().collect::<Vec<_>>()), seed: u32, sample: u64,
        ) {
            let pattern = Data::of_sample(sample).pattern(seed);
            let judge = |early: usize, size: usize| {
                let (source, mut destination) = copy.before(pattern);
                destination[copy.to - early..][..size].copy_from_slice(&source[copy.from - early..][..size]);
                copy.check(pattern, &destination)
            };
            prop_assert_eq!(judge(0, copy.size), Ok(()));
            for (early, size) in [(0, copy.size - 1), (0, copy.size + 1), (1, copy.size + 1)] {
                prop_assert_eq!(judge(early, size).unwrap_err().count, 1);
            }
        }
    }
}
