//! `ping-pong-lat`: half the round trip of a put with a signal, which the target waits for and sends back.

use anyhow::{Context as _, Result};
use bench_defs::pairs::Pair;
use bench_defs::ping_pongs::{PingPongs, SIGNAL, signal_offset};
use bench_defs::request::{Cache, Traffic};
use bench_defs::size::MIB;
use bench_defs::{Capability, Scope, Sizes, Spec, cache};
use results::Point;

use crate::benchmark::{Benchmark, Config};
use crate::context::Context;
use crate::engine::{Batch, Fixture, Timing, Work};
use crate::layout;
use crate::session::Session;
use crate::skip::Skip;

pub struct PingPong;

impl Benchmark for PingPong {
    fn spec(&self) -> Spec {
        let summary = "half the round trip of a put with a signal";
        let scope = Scope::Pair(Capability::Signals);
        Spec { latency: true, ..Spec::new("ping-pong-lat", summary, scope, Sizes::Bytes(8, MIB)) }
    }

    fn points(&self, session: &Session) -> Result<Vec<Config>, Skip> {
        let request = &session.request;
        let is_crowded = request.bidir || request.traffic == Traffic::Incast;
        let reason = "a PE answers one peer at a time, so neither --bidir nor --incast applies";
        let config = |size| {
            Config::new("put_signal", size, move |cx| Ok(Box::new(Playing::new(cx, size)?)))
                .with_area(room(size).saturating_mul(2))
                .unless(is_crowded.then(|| reason.into()))
        };
        Ok(request.sizes(self.spec().sizes).into_iter().map(config).collect())
    }
}

/// How many rounds a batch may have, and how far apart their slots are.
fn slots(size: u64) -> (u64, u64) {
    let slot = signal_offset(size) + SIGNAL;
    (cache::operations(slot, true), cache::spacing(slot, true))
}

/// For the slots of one direction, with their guards.
fn room(size: u64) -> u64 {
    let (rounds, spacing) = slots(size);
    layout::stride((rounds + 1) * spacing)
}

struct Playing<'a> {
    cx: &'a Context<'a>,
    flow: Pair,
    size: u64,
}

impl<'a> Playing<'a> {
    fn new(cx: &'a Context<'a>, size: u64) -> Result<Self> {
        let flow = cx.set.own_pair().expect("only members measure");
        if flow.target == cx.session.rank() {
            cx.transport()?.reach(flow.origin, Capability::Signals)?;
        }
        Ok(Self { cx, flow, size })
    }

    fn model(&self, batch: &Batch) -> Option<PingPongs> {
        let model = PingPongs {
            is_origin: self.flow.origin == self.cx.session.rank(),
            seed: self.cx.seed(batch, self.flow),
            pings: self.cx.local_area(),
            arrivals: self.cx.remote_area(self.flow),
            pongs: self.cx.local_area() + room(self.size),
            size: self.size,
            spacing: slots(self.size).1,
            rounds: batch.rounds_of(self.flow.origin),
        };
        (model.rounds > 0).then_some(model)
    }
}

impl Fixture for Playing<'_> {
    fn work(&self) -> Work {
        let max_batch = Some(slots(self.size).0);
        Work { operations: Some(1), max_batch, target_takes_part: true, ..Work::new(self.size) }
    }

    fn reset(&mut self, batch: &Batch) -> Result<()> {
        let Some(model) = self.model(batch) else { return Ok(()) };
        if !model.is_origin {
            return self.cx.fill(&model.poison(model.arrivals));
        }
        self.cx.fill(&model.contents(model.pings))?;
        self.cx.fill(&model.poison(model.pongs))
    }

    fn run(&mut self, batch: &Batch) -> Result<Timing> {
        let model = self.model(batch).expect("it runs only if the origin does");
        self.cx.issue(batch, model).map(Timing::halved)
    }

    fn verify(&mut self, batch: &Batch) -> Result<()> {
        let Some(model) = self.model(batch) else { return Ok(()) };
        match model.is_origin {
            true => self.cx.check(&model.contents(model.pongs)).context("in the answer"),
            false => self.cx.check(&model.contents(model.arrivals)),
        }
        .context(self.flow)
    }

    fn annotate(&self, point: &mut Point) {
        point.settings.cache = point.settings.cache.map(|_| Cache::Target);
        self.cx.mark_time_slices(point);
    }
}
