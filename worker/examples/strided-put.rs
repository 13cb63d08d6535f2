//! `strided-put`: the rate of puts to blocks that lie a stride apart, as a column of a matrix does.
//!
//! ```text
//! cargo build --release --example strided-put
//! linkgauge run strided-put --worker target/release/examples/strided-put --param stride=4K
//! ```

use linkgauge_worker::defs::pairs::Pair;
use linkgauge_worker::defs::ramp::Span;
use linkgauge_worker::defs::request::Cache;
use linkgauge_worker::defs::size::{self, KIB, MIB};
use linkgauge_worker::defs::transfers::{Direction, Transfers};
use linkgauge_worker::{
    Batch, Benchmark, Capability, Config, Context, Fixture, Param, ParamKind, Registry, Result,
    Scope, Session, Sizes, Skip, Spec, Timing, Work,
};

/// The blocks of a column. A round puts one, and a window the whole column.
const BLOCKS: u64 = 64;

fn main() {
    linkgauge_worker::main(Registry::builtin().with(StridedPut))
}

struct StridedPut;

impl Benchmark for StridedPut {
    fn spec(&self) -> Spec {
        let summary = "rate of one-sided writes to blocks that lie a stride apart";
        let help = "from the start of one block to the start of the next";
        Spec {
            axes: vec!["stride".into()],
            params: vec![Param::new("stride", help, ParamKind::Size(8, 64 * MIB), Some("4K"))],
            ..Spec::new("strided-put", summary, Scope::Pair(Capability::Rma), Sizes::Bytes(8, KIB))
        }
    }

    fn points(&self, session: &Session) -> Result<Vec<Config>, Skip> {
        let stride = session.number("stride").expect("it has a default");
        let blocks = session.request.window.unwrap_or(BLOCKS);
        let config = |size| {
            Config::new("put", size, move |cx| Ok(Box::new(Column { cx, size, stride, blocks })))
                .on_axis("stride", size::format(stride))
                .with_area(blocks * stride)
                .unless((size > stride).then(|| "blocks would overlap; raise the stride".into()))
        };
        Ok(session.request.sizes(self.spec().sizes).into_iter().map(config).collect())
    }
}

/// One PE's part in one point. It may be an origin, a target, or under `--bidir` both.
struct Column<'a> {
    cx: &'a Context<'a>,
    size: u64,
    stride: u64,
    blocks: u64,
}

impl Column<'_> {
    /// What the origin of `flow` does in `batch`. Both ends work it out alike.
    fn puts(&self, batch: &Batch, flow: Pair) -> Transfers {
        Transfers {
            direction: Direction::Put,
            seed: self.cx.seed(batch, flow),
            local: self.cx.local_area(),
            remote: self.cx.remote_area(flow),
            size: self.size,
            spacing: self.stride,
            rounds: batch.rounds_of(flow.origin),
            slots: self.blocks,
            window: self.cx.window(batch, flow, self.blocks),
        }
    }

    /// The target's blocks, as `blocks`, and the gaps after them, which no put may touch.
    fn with_gaps(&self, puts: &Transfers, blocks: Span) -> [Span; 2] {
        let ramp = puts.at_target().ramp.inverse();
        let gap = Span::new(puts.remote + self.size, self.stride - self.size, ramp);
        [blocks, gap.repeated(puts.slots.min(puts.rounds), self.stride)]
    }

    fn incoming(&self, batch: &Batch) -> Vec<Pair> {
        self.cx.incoming(batch, self.cx.session.rank())
    }
}

impl Fixture for Column<'_> {
    fn work(&self) -> Work {
        // On shared memory, a block that was put twice would still be in the origin's cache.
        let only_once = self.cx.cache(self.cx.session.rank()) == Cache::Target;
        Work {
            operations: Some(1),
            // In the audit no block is put twice, so that no put can hide the loss of another.
            audit_rounds: Some(self.blocks),
            rounds_per_reset: only_once.then_some(self.blocks),
            window_rounds: self.blocks,
            ..Work::new(self.size)
        }
    }

    fn reset(&mut self, batch: &Batch) -> Result<()> {
        if let Some(flow) = self.cx.outgoing(batch) {
            self.cx.fill(&[self.puts(batch, flow).at_origin()])?;
        }
        for flow in self.incoming(batch) {
            let puts = self.puts(batch, flow);
            let (_, poisoned) = puts.before();
            self.cx.fill(&self.with_gaps(&puts, poisoned))?;
        }
        Ok(())
    }

    fn run(&mut self, batch: &Batch) -> Result<Timing> {
        let flow = self.cx.outgoing(batch).expect("only origins run");
        self.cx.issue(batch, self.puts(batch, flow))
    }

    fn verify(&mut self, batch: &Batch) -> Result<()> {
        for flow in self.incoming(batch) {
            let puts = self.puts(batch, flow);
            let outcome = self.cx.check(&self.with_gaps(&puts, puts.at_target()));
            outcome.map_err(|error| error.context(flow))?;
        }
        Ok(())
    }
}
