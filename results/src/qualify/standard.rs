//! The yardsticks of one rail, and the ways in which a reading can fall short of them.

use super::cluster::{Rail, Reading};

/// The share of an RDMA link's own rate that should arrive as payload.
pub const PAYLOAD_SHARE: f64 = 0.85;
/// A time is slow beyond this multiple of the best, and the tolerance.
const SLOW_FACTOR: f64 = 2.0;
/// It must also be so many microseconds longer, which a few more switches or a kernel may add.
const SLACK_RDMA: f64 = 3.0;
const SLACK_TCP: f64 = 100.0;
/// A direction is lossy with this share of its packets lost, and at least so many.
const LOSSY_SHARE: f64 = 0.002;
const LOSSY_PACKETS: u64 = 4;

/// What the user expects.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Expectations {
    /// In GB/s.
    pub bandwidth: Option<f64>,
    /// In microseconds.
    pub latency: Option<f64>,
    /// From 0 to 1.
    pub tolerance: f64,
}

/// As one of a pair's hosts has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Symptom {
    Fault,
    Loss(Way),
    Slow(Way),
    Latency,
    Atomics,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Way {
    Sending,
    Receiving,
}

impl Way {
    pub fn opposite(self) -> Self {
        if self == Self::Sending { Self::Receiving } else { Self::Sending }
    }

    /// The index of this direction in a reading, for the host that is its `end`.
    pub fn of(self, end: usize) -> usize {
        if self == Self::Sending { end } else { 1 - end }
    }
}

impl Symptom {
    /// Each before those that it can cause.
    pub const ALL: [Self; 7] = [
        Self::Fault,
        Self::Loss(Way::Sending),
        Self::Loss(Way::Receiving),
        Self::Slow(Way::Sending),
        Self::Slow(Way::Receiving),
        Self::Latency,
        Self::Atomics,
    ];

    /// Other work on the hosts or the network can cause it.
    pub fn is_of_speed(self) -> bool {
        matches!(self, Self::Slow(_) | Self::Latency | Self::Atomics)
    }
}

/// Where an expected figure comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Yardstick {
    Best,
    LinkRate,
    User,
}

#[derive(Clone, Copy, Debug)]
pub struct Standard {
    /// The user's, where they apply to this rail.
    pub expected: Expectations,
    /// What should arrive of the link's own rate.
    pub of_link: Option<f64>,
    pub best_bandwidth: Option<f64>,
    pub best_latency: Option<f64>,
    pub best_atomic: Option<f64>,
    slack: f64,
}

impl Standard {
    /// As yet without the best figures.
    pub fn new(rail: &Rail, user: Expectations) -> Self {
        let link = rail.link_gbit_per_second.filter(|_| rail.is_rdma);
        let none = Expectations { bandwidth: None, latency: None, ..user };
        Self {
            expected: if rail.is_main { user } else { none },
            of_link: link.map(|gigabits| gigabits / 8.0 * PAYLOAD_SHARE),
            best_bandwidth: None,
            best_latency: None,
            best_atomic: None,
            slack: if rail.is_rdma { SLACK_RDMA } else { SLACK_TCP },
        }
    }

    /// The highest of its yardsticks.
    pub fn bandwidth(&self) -> Option<(f64, Yardstick)> {
        let all = [
            (self.best_bandwidth, Yardstick::Best),
            (self.of_link, Yardstick::LinkRate),
            (self.expected.bandwidth, Yardstick::User),
        ];
        let known = all.into_iter().filter_map(|(rate, source)| Some((rate?, source)));
        known.max_by(|a, b| a.0.total_cmp(&b.0))
    }

    /// The least rate that passes for `expected`.
    pub fn tolerated(&self, expected: f64) -> f64 {
        expected * (1.0 - self.expected.tolerance)
    }

    pub fn floor(&self) -> Option<f64> {
        self.bandwidth().map(|(expected, _)| self.tolerated(expected))
    }

    /// The longest time that passes beside `best`.
    pub fn ceiling(&self, best: f64) -> f64 {
        (best * SLOW_FACTOR).max(best + self.slack) / self.tolerated(1.0)
    }

    pub fn is_later_than_expected(&self, reading: &Reading) -> bool {
        let both = reading.time(|way| way.latency).zip(self.expected.latency);
        both.is_some_and(|(time, expected)| time > expected * (1.0 + self.expected.tolerance))
    }

    /// Whether the host at `end` of `reading` has `symptom`. `None` if it does not tell.
    pub fn shows(&self, symptom: Symptom, reading: &Reading, end: usize) -> Option<bool> {
        match symptom {
            Symptom::Fault => Some(reading.fault.is_some()),
            Symptom::Loss(way) => {
                let packets = reading.directions[way.of(end)].packets;
                let share = packets.lost() as f64 / packets.sent as f64;
                let is_lossy = packets.lost() >= LOSSY_PACKETS && share >= LOSSY_SHARE;
                (packets.sent > 0).then_some(is_lossy)
            }
            Symptom::Slow(way) => Some(reading.directions[way.of(end)].bandwidth? < self.floor()?),
            Symptom::Latency => {
                let is_late = reading.time(|way| way.quickest)? > self.ceiling(self.best_latency?);
                Some(is_late || self.is_later_than_expected(reading))
            }
            Symptom::Atomics => {
                Some(reading.time(|way| way.atomic)? > self.ceiling(self.best_atomic?))
            }
        }
    }
}
