//! `put-bw`, `get-bw`, `put-lat` and `get-lat`: one transfer a round, each to a slot of its own in the window.

use anyhow::{Context as _, Result};
use bench_defs::pairs::Pair;
use bench_defs::request::Cache;
use bench_defs::size::{KIB, MIB};
use bench_defs::transfers::{self, Direction, Transfers};
use bench_defs::{Capability, Scope, Sizes, Spec, cache};

use crate::benchmark::{Benchmark, Config};
use crate::context::Context;
use crate::engine::{Batch, Fixture, Pass, Timing, Work};
use crate::session::Session;
use crate::skip::Skip;

/// Several windows, the last of them partly filled.
const AUDIT_ROUNDS: u64 = 5;
const AUDIT_WINDOW: u64 = 2;
const AUDIT_SIZE: u64 = 64 * KIB;

#[derive(Clone, Copy)]
pub struct Rma {
    direction: Direction,
    latency: bool,
}

pub const PUT_BANDWIDTH: Rma = Rma { direction: Direction::Put, latency: false };
pub const GET_BANDWIDTH: Rma = Rma { direction: Direction::Get, latency: false };
pub const PUT_LATENCY: Rma = Rma { direction: Direction::Put, latency: true };
pub const GET_LATENCY: Rma = Rma { direction: Direction::Get, latency: true };

impl Benchmark for Rma {
    fn spec(&self) -> Spec {
        let (name, summary) = match (self.direction, self.latency) {
            (Direction::Put, false) => ("put-bw", "rate of one-sided writes"),
            (Direction::Get, false) => ("get-bw", "rate of one-sided reads"),
            (Direction::Put, true) => ("put-lat", "time to complete one write"),
            (Direction::Get, true) => ("get-lat", "time to complete one read"),
        };
        let spec = Spec::new(name, summary, Scope::Pair(Capability::Rma), Sizes::Bytes(1, 4 * MIB));
        Spec { latency: self.latency, ..spec }
    }

    fn points(&self, session: &Session) -> Result<Vec<Config>, Skip> {
        let Self { direction, latency } = *self;
        let request = &session.request;
        let op = if direction == Direction::Put { "put" } else { "get" };
        let config = |size| {
            let usual = transfers::window(request.window, size, session.origins_per_target());
            let shape = Shape { direction, latency, size, window: if latency { 1 } else { usual } };
            let (slots, spacing) = shape.slots(request.cache);
            let area = spacing.saturating_mul(slots).max(size.min(AUDIT_SIZE) * AUDIT_ROUNDS);
            Config::new(op, size, move |cx| Ok(Box::new(Transferring { cx, shape })))
                .with_area(area)
        };
        Ok(request.sizes(self.spec().sizes).into_iter().map(config).collect())
    }
}

#[derive(Clone, Copy)]
struct Shape {
    direction: Direction,
    latency: bool,
    size: u64,
    window: u64,
}

impl Shape {
    /// How many slots there are, and how far apart.
    fn slots(&self, cache: Cache) -> (u64, u64) {
        match cache {
            Cache::Origin => (self.window, self.size),
            Cache::Target => {
                let windows = (cache::operations(self.size, self.latency) / self.window).max(1);
                (windows * self.window, cache::spacing(self.size, self.latency))
            }
        }
    }
}

struct Transferring<'a> {
    cx: &'a Context<'a>,
    shape: Shape,
}

impl Transferring<'_> {
    fn model(&self, batch: &Batch, flow: Pair) -> Transfers {
        let window = self.cx.window(batch, flow, self.shape.window);
        let (slots, spacing) = Shape { window, ..self.shape }.slots(self.cx.cache(flow.origin));
        let mut transfers = Transfers {
            direction: self.shape.direction,
            seed: self.cx.seed(batch, flow),
            local: self.cx.local_area(),
            remote: self.cx.remote_area(flow),
            size: self.shape.size,
            spacing,
            rounds: batch.rounds_of(flow.origin),
            slots,
            window,
        };
        if batch.pass == Pass::Audit {
            transfers.size = self.shape.size.min(AUDIT_SIZE);
            transfers.spacing = transfers.size;
            transfers.slots = AUDIT_ROUNDS;
            transfers.window = self.shape.window.min(AUDIT_WINDOW);
        }
        transfers
    }

    fn incoming(&self, batch: &Batch) -> Vec<Pair> {
        self.cx.incoming(batch, self.cx.session.rank())
    }
}

impl Fixture for Transferring<'_> {
    fn work(&self) -> Work {
        let cache = self.cx.cache(self.cx.session.rank());
        Work {
            operations: Some(1),
            audit_rounds: Some(AUDIT_ROUNDS),
            rounds_per_reset: (cache == Cache::Target).then(|| self.shape.slots(cache).0),
            window_rounds: self.shape.window,
            ..Work::new(self.shape.size)
        }
    }

    fn reset(&mut self, batch: &Batch) -> Result<()> {
        let own_end = self.cx.outgoing(batch).map(|flow| self.model(batch, flow).before().0);
        let far_ends =
            self.incoming(batch).into_iter().map(|flow| self.model(batch, flow).before().1);
        own_end.into_iter().chain(far_ends).try_for_each(|span| self.cx.fill(&[span]))
    }

    fn run(&mut self, batch: &Batch) -> Result<Timing> {
        let flow = self.cx.outgoing(batch).expect("only origins run");
        self.cx.issue(batch, self.model(batch, flow))
    }

    fn verify(&mut self, batch: &Batch) -> Result<()> {
        let (arrived, span): (_, fn(&Transfers) -> _) = match self.shape.direction {
            Direction::Put => (self.incoming(batch), Transfers::at_target),
            Direction::Get => (Vec::from_iter(self.cx.outgoing(batch)), Transfers::at_origin),
        };
        arrived
            .into_iter()
            .try_for_each(|flow| self.cx.check(&[span(&self.model(batch, flow))]).context(flow))
    }
}
