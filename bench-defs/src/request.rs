//! Everything the user asked for, as the launcher hands it to every worker.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::catalogue::Sizes;
use crate::named::named;
use crate::numbers::Dtype;
use crate::op::{Op, Width};
use crate::size;

/// What `run` measures when no benchmark is named.
const MAIN_JOB: [&str; 2] = ["atomic-bw", "prefetch"];

named! {
    /// Where a transport's buffers lie.
    pub enum Memory {
        Host,
        Gpu,
    }
}

named! {
    /// On shared memory, whose cache holds the data when an operation starts.
    pub enum Cache {
        /// The target wrote it last, so it has to cross between their cores.
        Target,
        /// The origin goes over the same data again and again, as OSU and `ucx_perftest` do.
        Origin,
    }
}

named! {
    /// Which ordered pairs of PEs are measured.
    pub enum Pairs {
        First,
        Ring,
        All,
        /// Each PE of the first half to its like in the second, as in `osu_mbw_mr`.
        Halves,
    }
}

named! {
    /// Which PEs make a group.
    #[derive(Default)]
    pub enum Groups {
        #[default]
        All,
        Host,
        /// Those that have the same rank on their hosts.
        Rail,
    }
}

named! {
    /// What else is going on while a pair is measured.
    #[derive(Default)]
    pub enum Traffic {
        #[default]
        Alone,
        /// Other pairs, which share no PE with it.
        Concurrent,
        /// Every other PE is hitting the same target, PE 0.
        Incast,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub benchmarks: Vec<String>,
    /// The suites of `linkgauge check`; empty for `linkgauge run`.
    pub suites: Vec<String>,
    /// Only cases whose `suite/name` contains this text run.
    pub filter: Option<String>,
    /// `None` is `auto`.
    pub transport: Option<String>,
    /// The options that benchmarks and transports declare, as the user typed them.
    pub params: BTreeMap<String, String>,
    pub ops: Vec<Op>,
    pub min_size: Option<u64>,
    pub max_size: Option<u64>,
    pub step: u64,
    /// In rising order, the sizes to measure in place of a sweep. `min_size` and `max_size` are then
    /// the first and the last.
    pub listed_sizes: Vec<u64>,
    /// Rounds in one sample.
    pub iters: Option<u64>,
    pub warmup_iters: Option<u64>,
    /// How long one point may go on sampling.
    pub budget: Option<Duration>,
    pub ctas: Option<u32>,
    pub threads_per_cta: Option<u32>,
    pub round_barrier: bool,
    /// Operations in flight on a CPU transport.
    pub window: Option<u64>,
    pub cache: Cache,
    pub width: Width,
    pub contend: bool,
    pub bidir: bool,
    /// `None` leaves it to the transport.
    pub memory: Option<Memory>,
    pub pairs: Pairs,
    pub traffic: Traffic,
    pub groups: Groups,
    pub dtype: Dtype,
    pub in_place: bool,
    /// Collectives run out of place and then in place, as in nccl-tests.
    pub both_placements: bool,
    /// The GPU of each PE on a host, by its rank there.
    pub gpus: Option<Vec<u32>>,
    /// Adds memory advice to `prefetch`.
    pub advise: bool,
    /// Aligns the GPU buffers of `host-copy` to 64 KiB GPU pages.
    pub align_gpu_pages: bool,
    /// In place of benchmarks: describe every host, and try every transport.
    pub doctor: bool,
}

impl Default for Request {
    fn default() -> Self {
        Self {
            benchmarks: MAIN_JOB.map(String::from).to_vec(),
            suites: Vec::new(),
            filter: None,
            transport: None,
            params: BTreeMap::new(),
            ops: Op::VARIANTS.to_vec(),
            min_size: None,
            max_size: None,
            step: 2,
            listed_sizes: Vec::new(),
            iters: None,
            warmup_iters: None,
            budget: None,
            ctas: None,
            threads_per_cta: None,
            round_barrier: false,
            window: None,
            cache: Cache::Target,
            width: Width::Bits64,
            contend: false,
            bidir: false,
            memory: None,
            pairs: Pairs::First,
            traffic: Traffic::Alone,
            groups: Groups::All,
            dtype: Dtype::Float32,
            in_place: false,
            both_placements: false,
            gpus: None,
            advise: false,
            align_gpu_pages: false,
            doctor: false,
        }
    }
}

impl Request {
    /// The sizes to sweep. An end that the user gave moves a default end out of its way.
    pub fn sizes(&self, sizes: Sizes) -> Vec<u64> {
        let word = self.width.bytes();
        let (low, high, grain) = match sizes {
            Sizes::Bytes(low, high) => (low, high, 1),
            Sizes::Words(low, high) => (low, high, word),
            Sizes::OneWord => return vec![word],
        };
        if !self.listed_sizes.is_empty() {
            let whole_words = |&size: &u64| size.max(grain) / grain * grain;
            let mut listed = Vec::from_iter(self.listed_sizes.iter().map(whole_words));
            listed.dedup();
            return listed;
        }
        let min = self.min_size.unwrap_or(low.min(self.max_size.unwrap_or(low)));
        let max = self.max_size.unwrap_or(high.max(min));
        size::sweep(min.max(grain), max, self.step).map(|size| size / grain * grain).collect()
    }

    /// The most origins that a target has at once, among `pes` PEs.
    pub fn origins_per_target(&self, pes: u32) -> u64 {
        if self.traffic == Traffic::Incast { u64::from(pes.max(2) - 1) } else { 1 }
    }

    /// Whether a sweep may stop early on a slow path. It may not when the user named the largest size.
    pub fn may_stop_early(&self) -> bool {
        self.max_size.is_none()
    }
}
