//! `send-bw` and `send-lat`: two-sided messages, as OSU defines them.
//!
//! The target answers each window of a rate with one byte, and each message of a latency with one
//! as large. Unless the user asks for OSU's one buffer, every message has a slot of its own.

use anyhow::{Context as _, Result};
use bench_defs::messages::{Stream, Streams};
use bench_defs::pairs::Pair;
use bench_defs::request::Cache;
use bench_defs::size::{KIB, MIB};
use bench_defs::transfers::{self, Direction, Transfers};
use bench_defs::{Capability, Scope, Sizes, Spec, cache};
use results::Point;

use crate::benchmark::{Benchmark, Config};
use crate::context::Context;
use crate::engine::{Batch, Fixture, Pass, Timing, Work};
use crate::session::Session;
use crate::skip::Skip;
use crate::{layout, scratch};

/// Several windows, the last of them partly filled.
const AUDIT_ROUNDS: u64 = 5;
const AUDIT_WINDOW: u64 = 2;
const AUDIT_SIZE: u64 = 64 * KIB;
/// The most that a batch carries to one target over a network, unless one window is more.
const BATCH_BYTES: u64 = 32 * MIB;
const BATCH_MESSAGES: u64 = 1 << 16;
const IN_STEP: &str =
    "the target takes its origins' windows in step, so each has the figure of the slowest";

pub struct Send {
    latency: bool,
}

pub const BANDWIDTH: Send = Send { latency: false };
pub const LATENCY: Send = Send { latency: true };

impl Benchmark for Send {
    fn spec(&self) -> Spec {
        let (name, summary) = match self.latency {
            true => ("send-lat", "half the round trip of a message"),
            false => ("send-bw", "rate of two-sided messages"),
        };
        let scope = Scope::Pair(Capability::Messages);
        Spec { latency: self.latency, ..Spec::new(name, summary, scope, Sizes::Bytes(1, 4 * MIB)) }
    }

    fn points(&self, session: &Session) -> Result<Vec<Config>, Skip> {
        let origins = session.origins_per_target();
        let config = |size| {
            let usual = transfers::window(session.request.window, size, origins);
            let window = if self.latency { 1 } else { usual };
            let shape = Shape { latency: self.latency, size, window, origins };
            let area = if self.latency { shape.half().saturating_mul(2) } else { shape.half() };
            Config::new("send", size, move |cx| Ok(Box::new(Sending { cx, shape }))).with_area(area)
        };
        Ok(session.request.sizes(self.spec().sizes).into_iter().map(config).collect())
    }
}

#[derive(Clone, Copy)]
struct Shape {
    latency: bool,
    size: u64,
    window: u64,
    origins: u64,
}

impl Shape {
    /// How many slots there are, and how far apart, on shared memory or else on a network.
    fn slots(&self, in_targets_cache: bool) -> (u64, u64) {
        let (wanted, spacing) = match in_targets_cache {
            true => (
                cache::operations(self.size, self.latency),
                cache::spacing(self.size, self.latency),
            ),
            false => ((BATCH_BYTES / self.origins / self.size).min(BATCH_MESSAGES), self.size),
        };
        ((wanted / self.window).max(1) * self.window, spacing)
    }

    /// The room for the messages of one direction, with their guards.
    fn half(&self) -> u64 {
        let room = |(slots, spacing): (u64, u64)| slots.saturating_mul(spacing);
        let audit = AUDIT_ROUNDS * self.size.min(AUDIT_SIZE);
        layout::stride(room(self.slots(true)).max(room(self.slots(false))).max(audit))
    }
}

struct Sending<'a> {
    cx: &'a Context<'a>,
    shape: Shape,
}

impl Sending<'_> {
    fn reuses_one_buffer(&self) -> bool {
        self.cx.session.request.cache == Cache::Origin
    }

    fn stream(&self, batch: &Batch, flow: Pair) -> Stream {
        let (slots, spacing) = self.shape.slots(self.cx.cache(flow.origin) == Cache::Target);
        let mut data = Transfers {
            direction: Direction::Put,
            seed: self.cx.seed(batch, flow),
            local: self.cx.local_area(),
            remote: self.cx.remote_area(flow),
            size: self.shape.size,
            spacing,
            rounds: batch.rounds_of(flow.origin),
            slots: if self.reuses_one_buffer() { 1 } else { slots },
            window: self.cx.window(batch, flow, self.shape.window),
        };
        if batch.pass == Pass::Audit {
            data.size = self.shape.size.min(AUDIT_SIZE);
            data.spacing = data.size;
            data.slots = AUDIT_ROUNDS;
            data.window = self.shape.window.min(AUDIT_WINDOW);
        }
        if !self.shape.latency {
            return scratch::acknowledged(flow, data);
        }
        let half = self.shape.half();
        let answers = Transfers {
            seed: !data.seed,
            local: data.remote + half,
            remote: data.local + half,
            ..data
        };
        Stream { flow, data, answers }
    }

    fn streams(&self, batch: &Batch) -> Streams {
        let rank = self.cx.session.rank();
        let incoming = self.cx.incoming(batch, rank);
        let own_flows = self.cx.set.incoming(rank).chain(self.cx.set.outgoing());
        Streams {
            outgoing: self.cx.outgoing(batch).map(|flow| self.stream(batch, flow)),
            incoming: incoming.into_iter().map(|flow| self.stream(batch, flow)).collect(),
            unexpected: false,
            among_others: own_flows.count() > 1,
        }
    }

    /// What this PE sends and what it receives, each with its direction. Acknowledgements hold no data.
    fn ends(&self, batch: &Batch) -> [Vec<(Pair, Transfers)>; 2] {
        let Streams { outgoing, incoming, .. } = self.streams(batch);
        let data = |stream: &Stream| (stream.flow, stream.data);
        let answers = |stream: &Stream| {
            self.shape.latency.then_some((stream.flow.reversed(), stream.answers))
        };
        [
            outgoing.iter().map(data).chain(incoming.iter().filter_map(answers)).collect(),
            incoming.iter().map(data).chain(outgoing.iter().filter_map(answers)).collect(),
        ]
    }
}

impl Fixture for Sending<'_> {
    fn work(&self) -> Work {
        let in_targets_cache = self.cx.cache(self.cx.session.rank()) == Cache::Target;
        let (slots, _) = self.shape.slots(in_targets_cache);
        Work {
            operations: Some(1),
            audit_rounds: Some(AUDIT_ROUNDS),
            rounds_per_reset: in_targets_cache.then_some(slots),
            max_batch: (!self.reuses_one_buffer()).then_some(slots),
            window_rounds: self.shape.window,
            target_takes_part: true,
            in_step: self.cx.runs_on_gpu(),
            ..Work::new(self.shape.size)
        }
    }

    fn reset(&mut self, batch: &Batch) -> Result<()> {
        let [sent, received] = self.ends(batch);
        let sources = sent.iter().map(|(_, transfers)| transfers.before().0);
        let destinations = received.iter().map(|(_, transfers)| transfers.before().1);
        sources.chain(destinations).try_for_each(|span| self.cx.fill(&[span]))
    }

    fn run(&mut self, batch: &Batch) -> Result<Timing> {
        let timing = self.cx.issue(batch, self.streams(batch))?;
        Ok(if self.shape.latency { timing.halved() } else { timing })
    }

    fn verify(&mut self, batch: &Batch) -> Result<()> {
        let [_, received] = self.ends(batch);
        received.iter().try_for_each(|(flow, transfers)| {
            self.cx.check(&[transfers.at_target()]).context(*flow)
        })
    }

    fn annotate(&self, point: &mut Point) {
        point.settings.cache = Some(self.cx.session.request.cache);
        self.cx.mark_time_slices(point);
        if self.cx.runs_on_gpu() && self.shape.origins > 1 {
            point.warnings.push(IN_STEP.into());
        }
    }
}
