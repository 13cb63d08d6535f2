//! A worker with one benchmark for a group, in which each PE puts to the next. `--param bug=...`
//! makes it misbehave.

use linkgauge_worker::defs::pairs::Pair;
use linkgauge_worker::defs::transfers::{Direction, Transfers};
use linkgauge_worker::{
    Batch, Benchmark, Capability, Config, Context, Fixture, Param, ParamKind, Registry, Result,
    Scope, Session, Sizes, Skip, Spec, Timing, Work,
};

fn main() {
    linkgauge_worker::main(Registry::builtin().with(Ring))
}

struct Ring;

impl Benchmark for Ring {
    fn spec(&self) -> Spec {
        let params = vec![Param::new("bug", "what to get wrong", ParamKind::Text, None)];
        let scope = Scope::Group(Capability::Rma);
        Spec { params, ..Spec::new("ring", "puts round a ring", scope, Sizes::Bytes(64, 128)) }
    }

    fn points(&self, session: &Session) -> Result<Vec<Config>, Skip> {
        let config = |size| {
            Config::new("put", size, move |cx| Ok(Box::new(Putting { cx, size }))).with_area(size)
        };
        let mut configs: Vec<_> =
            session.request.sizes(self.spec().sizes).into_iter().map(config).collect();
        match session.param("bug") {
            Some("uneven") if session.rank() == 1 => configs.clear(),
            Some("twice") => configs.push(config(64)),
            Some("axis") => configs.push(config(8).on_axis("colour", "red")),
            _ => {}
        }
        Ok(configs)
    }
}

struct Putting<'a> {
    cx: &'a Context<'a>,
    size: u64,
}

impl Putting<'_> {
    fn puts(&self, batch: &Batch, flow: Pair) -> Transfers {
        Transfers {
            direction: Direction::Put,
            seed: self.cx.seed(batch, flow),
            local: self.cx.local_area(),
            remote: self.cx.remote_area(flow),
            size: self.size,
            spacing: self.size,
            rounds: batch.rounds,
            slots: 1,
            window: 1,
        }
    }

    fn outgoing(&self, batch: &Batch) -> Transfers {
        self.puts(batch, self.cx.outgoing(batch).expect("every PE of a group issues"))
    }

    fn incoming(&self, batch: &Batch) -> Transfers {
        self.puts(batch, self.cx.incoming(batch, self.cx.session.rank())[0])
    }
}

impl Fixture for Putting<'_> {
    fn work(&self) -> Work {
        Work::new(self.size)
    }

    fn reset(&mut self, batch: &Batch) -> Result<()> {
        self.cx.fill(&[self.outgoing(batch).before().0])?;
        self.cx.fill(&[self.incoming(batch).before().1])
    }

    fn run(&mut self, batch: &Batch) -> Result<Timing> {
        let mut puts = self.outgoing(batch);
        match self.cx.session.param("bug").filter(|_| self.cx.session.rank() == 2) {
            Some("short") => puts.size -= 1,
            Some("outside") => puts.remote = 1 << 40,
            _ => {}
        }
        self.cx.issue(batch, puts)
    }

    fn verify(&mut self, batch: &Batch) -> Result<()> {
        self.cx.check(&[self.incoming(batch).at_target()])
    }
}
