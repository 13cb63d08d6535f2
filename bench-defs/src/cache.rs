//! Where operations go under `--cache target`, so that each finds its data in the target's cache.
//!
//! The target writes the data before a batch, and the batch then touches each cache line once.

use crate::ramp;
use crate::size::KIB;

/// The cache line of x86-64 and of Arm's server cores.
const LINE: u64 = 64;
/// The prefetchers that guess at neighbouring lines do not look beyond this.
const PAGE: u64 = 4 * KIB;
/// The lines that small operations touch in one batch. They fit in a core's own L2 cache.
const FOOTPRINT: u64 = 256 * KIB;
/// The pages that the operations of a latency touch in one batch. They fit in the TLB.
const PAGES: u64 = 256;

/// The bytes from one operation's data to the next one's. Those of a latency share no page, and
/// start on different lines of their pages so that they do not crowd into one set of the cache.
pub fn spacing(bytes: u64, latency: bool) -> u64 {
    if latency { bytes.next_multiple_of(PAGE) + LINE } else { bytes.next_multiple_of(LINE) }
}

/// How many operations on `bytes` each make one batch.
pub fn operations(bytes: u64, latency: bool) -> u64 {
    let fitting = (FOOTPRINT / bytes.next_multiple_of(LINE)).max(1);
    if latency { fitting.min(PAGES) } else { fitting }
}

/// How many batches a round of atomics on `words` words takes. A batch has one word in each line,
/// and a large round's batch covers as many bytes as its words do.
pub fn batches_per_round(words: u64, word_bytes: u64) -> u64 {
    words.div_ceil(operations(word_bytes, false)).min(LINE / word_bytes)
}

/// The numbers below `count`, in an order that differs with `seed`.
pub fn shuffled(count: u64, seed: u64) -> Vec<u64> {
    let mut order: Vec<u64> = (0..count).collect();
    order.sort_by_cached_key(|&index| ramp::seed(&[seed, index]));
    order
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::size::MIB;

    #[test]
    fn no_two_operations_share_a_line() {
        for bytes in [1, 8, 63, 64, 100, 4096, 4097, MIB + 1] {
            assert!(spacing(bytes, false) >= bytes && spacing(bytes, false).is_multiple_of(LINE));
            assert!(spacing(bytes, true) >= bytes.max(PAGE) + LINE);
        }
    }

    #[test]
    fn a_large_round_takes_no_more_room_than_its_words() {
        let room = |words: u64| words.div_ceil(batches_per_round(words, 8)) * spacing(8, false);
        assert_eq!([1, 4096, 8192, 512 * KIB].map(room), [64, FOOTPRINT, FOOTPRINT, 4 * MIB]);
    }

    #[test]
    fn a_shuffled_order_has_no_stride_to_learn() {
        let order = shuffled(256, 1);
        let strides: HashSet<u64> = order.windows(2).map(|w| w[1].wrapping_sub(w[0])).collect();
        assert_eq!(order.iter().collect::<HashSet<_>>().len(), 256);
        assert!(strides.len() > 150 && order != shuffled(256, 2));
    }
}
