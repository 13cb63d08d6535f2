//! The windows of the two directions of a pair whose rates differ.

use bincode::{Decode, Encode};

/// Two directions whose rates are within this factor get the same window.
const EVEN_ENOUGH: f64 = 1.05;

/// One direction of a pair, measured alone.
#[derive(Clone, Copy, Encode, Decode)]
pub struct Alone {
    pub seconds_per_round: f64,
    pub window: u64,
}

/// The window of `own` that takes as long as that of `other`, where neither may be above `most`.
///
/// The answer that ends a window queues behind the other direction's data, so the two directions
/// complete their windows in step, and equal windows would give both the slower one's rate.
pub fn window(own: Alone, other: Alone, most: u64) -> u64 {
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
            [window(slow, fast, most), window(fast, slow, most)]
        };
        assert_eq!(windows(8.0, 4, 64), [4, 32]);
        assert_eq!(windows(8.0, 64, 64), [8, 64]);
        assert_eq!(windows(8.0, 1, 4), [1, 4]);
        assert_eq!(windows(1.02, 4, 64), [5, 5]);
    }
}
