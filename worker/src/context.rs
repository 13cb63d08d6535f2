//! What a fixture works with: the flows of its point, the transport and its buffer.

use std::cell::{RefCell, RefMut};
use std::time::Instant;

use anyhow::{Context as _, Result};
use bench_defs::pairs::Pair;
use bench_defs::ramp::{self, Span};
use bench_defs::request::Cache;
use itertools::{Itertools, iproduct};
use results::{Path, Point};

use crate::engine::{Batch, Carrier, Pass, Timing};
use crate::gpu::TIME_SLICES;
use crate::operations::Operations;
use crate::pair_set::PairSet;
use crate::session::Session;
use crate::skip::Skip;
use crate::transport::api::{IssueMode, Transport};
use crate::transport::choose::Open;
use crate::{heartbeat, layout};

/// The longest pause that a lead-in makes up for, in seconds.
const LONGEST_PAUSE: f64 = 0.1;
/// An origin that is done keeps up its load in so many pieces of a batch, to stop soon when all are.
const PIECES_OF_A_BATCH: u64 = 16;

/// One PE's view of the point in hand. A *flow* is what one origin issues to one target.
pub struct Context<'a> {
    /// The job, and what the user asked of it.
    pub session: &'a Session,
    pub(crate) set: &'a PairSet,
    /// `None` within one PE.
    pub(crate) open: Option<&'a Open>,
    pub(crate) method: Method,
    pub(crate) latency: bool,
    pub(crate) area_bytes: u64,
    /// Differs from point to point.
    pub(crate) salt: u64,
    pub(crate) history: RefCell<History>,
}

/// How the flows go about a point, given their paths. All members come to the same one.
#[derive(Clone, Default)]
pub struct Method {
    /// The origins whose flows go over a network.
    pub on_network: Vec<u32>,
    /// The origins whose data is to be in their target's cache.
    pub in_targets_cache: Vec<u32>,
    pub windows: Windows,
}

/// How many operations each flow has in flight.
#[derive(Clone, Default)]
pub enum Windows {
    /// As many as the benchmark says.
    #[default]
    Full,
    /// Fewer while the batches are short, so that each batch has this many windows.
    Several(u64),
    /// So many, for each member in turn.
    Balanced(Vec<u64>),
}

/// What the batches so far tell about the next.
#[derive(Default)]
pub struct History {
    pub last: Option<Box<dyn Operations>>,
    seconds_per_byte: f64,
    idle_since: Option<Instant>,
}

impl Context<'_> {
    /// The flow that this PE issues in `batch`.
    pub fn outgoing(&self, batch: &Batch) -> Option<Pair> {
        self.set.outgoing().filter(|_| batch.rounds > 0)
    }

    /// The flows that hit PE `target` in `batch`.
    pub fn incoming(&self, batch: &Batch, target: u32) -> Vec<Pair> {
        self.set.incoming(target).filter(|flow| batch.rounds_of(flow.origin) > 0).collect()
    }

    /// A seed that no other point, batch or flow has.
    pub fn seed(&self, batch: &Batch, flow: Pair) -> u64 {
        ramp::seed(&[self.salt, batch.serial, flow.origin.into(), flow.target.into()])
    }

    /// Where an origin's own end of its flow starts in its buffer.
    pub fn local_area(&self) -> u64 {
        layout::area(0, self.area_bytes)
    }

    /// Where the area of `flow` starts in its target's buffer.
    pub fn remote_area(&self, flow: Pair) -> u64 {
        let own = self.set.flows.iter().filter(|other| other.origin == flow.target).count();
        let earlier = self.set.incoming(flow.target).take_while(|&other| other != flow).count();
        layout::area((own + earlier) as u64, self.area_bytes)
    }

    /// Whose cache should hold the data of PE `origin`'s operations when they start. To give it the
    /// target's, touch nothing twice in a batch, by [`Work::rounds_per_reset`](crate::Work::rounds_per_reset).
    pub fn cache(&self, origin: u32) -> Cache {
        if self.method.in_targets_cache.contains(&origin) { Cache::Target } else { Cache::Origin }
    }

    /// How many operations `flow` should have in flight, of `most`. Flows that share a link get fewer.
    pub fn window(&self, batch: &Batch, flow: Pair, most: u64) -> u64 {
        match &self.method.windows {
            _ if self.cache(flow.origin) == Cache::Target => most,
            Windows::Full => most,
            // The same for all, since flows that share a queue get its rate in proportion to their windows.
            Windows::Several(count) => {
                let rounds = batch.all_rounds.iter().max().expect("this PE is a member");
                (rounds / count).clamp(1, most)
            }
            Windows::Balanced(windows) => windows[self.set.index(flow.origin)].min(most),
        }
    }

    /// Writes `spans` to this PE's buffer, and guards before the first and after the last.
    pub fn fill(&self, spans: &[Span]) -> Result<()> {
        let guards = layout::guards(spans, self.session.rank());
        spans.iter().chain(&guards).try_for_each(|span| self.transport()?.buffer().fill(span))
    }

    /// Checks that this PE's buffer holds `spans`, between the guards of [`Self::fill`].
    pub fn check(&self, spans: &[Span]) -> Result<()> {
        let [before, after] = layout::guards(spans, self.session.rank());
        let guards = [(&before, "a write before the buffer"), (&after, "a write past the buffer")];
        for (span, what) in spans.iter().map(|span| (span, "wrong data")).chain(guards) {
            if let Some(wrong) = self.transport()?.buffer().check(span)? {
                let offset = wrong.offset as i64 - (before.offset + before.len) as i64;
                anyhow::bail!(Skip::wrong_data(format!(
                    "{what} at offset {offset}: expected {:#x}, actual {:#x}",
                    wrong.expected, wrong.actual
                )));
            }
        }
        Ok(())
    }

    /// Carries out this PE's `operations` of `batch` on its target, and times them. A transport that
    /// cannot do them waives the point.
    pub fn issue(&self, batch: &Batch, operations: impl Operations + 'static) -> Result<Timing> {
        if batch.pass == Pass::Tune {
            return self.carry_out(&operations, self.mode(), true);
        }
        let operations: Box<dyn Operations> = match batch.pass {
            Pass::Trace if operations.needs_others() => operations.filler(operations.bytes()),
            _ => Box::new(operations),
        };
        if self.method.on_network.contains(&self.session.rank()) {
            self.lead_in(operations.as_ref())?;
        }
        let mode = if batch.pass == Pass::Singles { IssueMode::Singles } else { self.mode() };
        let timing = self.carry_out(operations.as_ref(), mode, false)?;
        let mut history = self.history.borrow_mut();
        history.seconds_per_byte = timing.seconds / operations.bytes().max(1) as f64;
        history.last = Some(operations);
        Ok(timing)
    }

    /// Whether kernels carry out the operations.
    pub(crate) fn runs_on_gpu(&self) -> bool {
        self.open.is_some_and(|open| open.spec.runs_on_gpu)
    }

    /// For work in which the PEs of a `point` wait for each other: says so if they do that in
    /// kernels that take turns with another PE's.
    pub(crate) fn mark_time_slices(&self, point: &mut Point) {
        let Some(pair) = self.set.own_pair().filter(|_| self.runs_on_gpu()) else { return };
        let ends = self.set.flows_of(pair).flat_map(|flow| [flow.origin, flow.target]);
        let own = Vec::from_iter(ends.unique());
        let place = |rank| self.session.placement(rank);
        let share_with = |others: &[u32]| {
            let mut pairs = iproduct!(&own, others).filter(|(one, other)| one != other);
            pairs.any(|(&one, &other)| place(one).shares_gpu_with(place(other)))
        };
        if share_with(&own) {
            point.path = Path::SameGpu;
        }
        if share_with(&self.set.members) {
            point.warnings.push(TIME_SLICES.into());
        }
    }

    pub(crate) fn transport(&self) -> Result<RefMut<'_, Box<dyn Transport>>> {
        Ok(self.open.context("a benchmark within one PE has no transport")?.transport.borrow_mut())
    }

    fn mode(&self) -> IssueMode {
        if self.latency { IssueMode::Serial } else { IssueMode::Stream }
    }

    fn carry_out(
        &self,
        operations: &dyn Operations,
        mode: IssueMode,
        tune: bool,
    ) -> Result<Timing> {
        // A CPU reports progress after each window. A kernel says nothing until it ends.
        let silent_bytes =
            if self.runs_on_gpu() { operations.bytes() } else { window_bytes(operations) };
        let expected = 2.0 * self.history.borrow().seconds_per_byte * silent_bytes as f64;
        let mut transport = self.transport()?;
        let timing =
            heartbeat::expecting(expected, || operations.issue(transport.as_mut(), mode, tune))?;
        self.history.borrow_mut().idle_since = Some(Instant::now());
        Ok(timing)
    }

    /// A shaped link saves up credit while it is idle, and would carry a short batch at many times
    /// its rate. This uses up the credit of the pause since the last batch.
    fn lead_in(&self, operations: &dyn Operations) -> Result<()> {
        let History { seconds_per_byte, idle_since, .. } = *self.history.borrow();
        let Some(idle_since) = idle_since.filter(|_| seconds_per_byte > 0.0) else { return Ok(()) };
        let pause = idle_since.elapsed().as_secs_f64().min(LONGEST_PAUSE);
        let filler = operations.filler((pause / seconds_per_byte) as u64 + 1);
        self.carry_out(filler.as_ref(), self.mode(), false).map(drop)
    }
}

fn window_bytes(operations: &dyn Operations) -> u64 {
    let window = operations.window().unwrap_or(1);
    window.saturating_mul(operations.bytes_each()).min(operations.bytes())
}

impl Carrier for Context<'_> {
    fn synchronize(&self) -> Result<()> {
        self.open.map_or(Ok(()), |open| open.transport.borrow_mut().synchronize())
    }

    /// A cache that holds the data of the next batch might be emptied if its core slept.
    fn progress(&self) -> bool {
        self.open.is_some_and(|open| open.transport.borrow_mut().progress())
            || !self.method.in_targets_cache.is_empty()
    }

    fn keep_loaded(&self) -> Result<()> {
        let filler = self
            .history
            .borrow()
            .last
            .as_deref()
            .map(|last| last.filler(window_bytes(last).max(last.bytes() / PIECES_OF_A_BATCH)));
        filler
            .map_or(Ok(()), |filler| self.carry_out(filler.as_ref(), self.mode(), false).map(drop))
    }
}
