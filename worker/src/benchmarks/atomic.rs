//! `atomic-bw` and `atomic-lat`: one atomic on each word of the target's buffer, round after round.

use anyhow::{Context as _, Result, ensure};
use bench_defs::atomics::{AtomicModel, AtomicRounds, Layout};
use bench_defs::catalogue::Flag;
use bench_defs::pairs::Pair;
use bench_defs::request::Cache;
use bench_defs::size::MIB;
use bench_defs::{Capability, Op, Scope, Sizes, Spec, Width, cache};

use crate::benchmark::{Benchmark, Config};
use crate::context::Context;
use crate::engine::{Batch, Fixture, Pass, Timing, Work};
use crate::session::Session;
use crate::skip::Skip;
use crate::transport::api::lacks;

/// Together, more than a default window holds, and few enough for a path that takes 30 us for each.
const AUDIT_ROUNDS: u64 = 3;
const AUDIT_WORDS: u64 = 96;
/// About the most atomics that it takes to see their path.
const TRACED: u64 = 64;

pub struct Atomic {
    latency: bool,
}

pub const BANDWIDTH: Atomic = Atomic { latency: false };
pub const LATENCY: Atomic = Atomic { latency: true };

impl Benchmark for Atomic {
    fn spec(&self) -> Spec {
        let scope = Scope::Pair(Capability::Atomics);
        let spec = match self.latency {
            true => {
                Spec::new("atomic-lat", "round trip of one remote atomic", scope, Sizes::OneWord)
            }
            false => {
                Spec::new("atomic-bw", "rate of remote atomics", scope, Sizes::Words(8, 4 * MIB))
            }
        };
        Spec { latency: self.latency, flags: vec![Flag::AtomicOp], ..spec }
    }

    fn points(&self, session: &Session) -> Result<Vec<Config>, Skip> {
        let request = &session.request;
        let word = request.width.bytes();
        let audit = AUDIT_ROUNDS * AUDIT_WORDS * word * session.origins_per_target();
        let small_rounds =
            cache::operations(word, self.latency) * cache::spacing(word, self.latency);
        let mut configs = Vec::new();
        for &op in &request.ops {
            for size in request.sizes(self.spec().sizes) {
                let large_round = if request.contend {
                    0
                } else {
                    size.saturating_add(cache::spacing(word, false))
                };
                let mut config =
                    Config::new(op, size, move |cx| Ok(Box::new(Issuing::new(cx, op, size)?)));
                config.point.key.width_bits = Some(request.width.bits());
                config.point.key.contend = request.contend;
                config.shares_area = true;
                configs.push(config.with_area(audit.max(small_rounds).max(large_round)));
            }
        }
        Ok(configs)
    }
}

struct Issuing<'a> {
    cx: &'a Context<'a>,
    op: Op,
    width: Width,
    words: u64,
    contend: bool,
    /// Whether the operations on one word take effect in a known order.
    ordered: bool,
    cache: Cache,
    /// The atomics in flight, if the transport has a window.
    window: Option<u64>,
}

impl<'a> Issuing<'a> {
    fn new(cx: &'a Context<'a>, op: Op, size: u64) -> Result<Self> {
        let request = &cx.session.request;
        let mut transport = cx.transport()?;
        let atomics = transport.atomics().ok_or_else(|| lacks(Capability::Atomics))?;
        let is_alone = cx.session.origins_per_target() == 1 || cx.set.pairs.len() == 1;
        let ordered = is_alone && (cx.latency || atomics.keeps_order(op, request.contend));
        let racing =
            "every compare must succeed, which cannot be when threads or PEs race for a word";
        ensure!(ordered || op != Op::CompareSwap, Skip::waived(racing));

        // All the flows that this PE checks or joins must agree, since their atomics hit the same words.
        let pair = cx.set.own_pair().expect("only members measure");
        let mut related = cx.set.incoming(pair.target).chain(cx.set.flows_of(pair));
        let all_in_targets = related.all(|flow| cx.cache(flow.origin) == Cache::Target);
        Ok(Self {
            cx,
            op,
            width: request.width,
            words: size / request.width.bytes(),
            contend: request.contend,
            ordered,
            cache: if all_in_targets { Cache::Target } else { Cache::Origin },
            window: atomics
                .window(request.window)
                .map(|window| if cx.latency { 1 } else { window }),
        })
    }

    /// The engine's rounds in one of the user's.
    fn parts(&self) -> u64 {
        match self.cache {
            Cache::Target if !self.contend => {
                cache::batches_per_round(self.words, self.width.bytes())
            }
            _ => 1,
        }
    }

    fn ops_per_round(&self) -> u64 {
        self.words.div_ceil(self.parts())
    }

    /// What all origins together do to the target of `flow`, and the rounds that are its origin's.
    fn model(&self, batch: &Batch, flow: Pair) -> AtomicRounds {
        let flows = self.cx.incoming(batch, flow.target);
        let mut model = AtomicModel {
            layout: if self.contend { Layout::OneWord } else { Layout::Sweep },
            seed: self.cx.seed(batch, Pair { origin: flow.target, ..flow }),
            ordered: self.ordered,
            ..AtomicModel::sweep(self.op, self.width, self.cx.local_area(), self.ops_per_round(), 0)
        };
        let mut rounds: Vec<u64> = flows.iter().map(|flow| batch.rounds_of(flow.origin)).collect();
        if batch.pass == Pass::Audit {
            model.layout = Layout::Spread;
            model.ops_per_round = self.words.min(AUDIT_WORDS);
            // With one operation on each word there is no order to lose.
            model.ordered = true;
        } else if batch.pass == Pass::Trace {
            model.ops_per_round = self.words.min(TRACED.div_ceil(batch.rounds));
        } else if self.cache == Cache::Target {
            // Each round has words of its own, which every origin hits. All have the same rounds.
            model.sets = rounds[0];
            model.spacing = cache::spacing(self.width.bytes(), self.cx.latency);
            rounds.fill(1);
        }
        model.rounds = rounds.iter().sum();
        let own = flows.iter().position(|&other| other == flow).unwrap_or(0);
        let first = rounds[..own].iter().sum();
        AtomicRounds { model, rounds: first..first + rounds[own], window: self.window }
    }

    /// What `flows`, which are all that hit this PE, have left and fetched.
    fn check(&self, batch: &Batch, flows: &[Pair]) -> Result<()> {
        let model = self.model(batch, flows[0]).model;
        let after = model.after();
        self.cx.check(&[after])?;
        if !self.op.fetches() {
            return Ok(());
        }
        let expected = match model.is_chained() {
            true => {
                model.link_sum(&self.cx.transport()?.buffer().read(after.offset, after.extent())?)
            }
            false => model.fetched_sum(),
        };
        let checksums = flows.iter().map(|flow| batch.checksum_of(flow.origin));
        let actual = checksums.fold(0, u64::wrapping_add) & self.width.mask();
        let last = after.extent() - self.width.bytes();
        ensure!(
            actual == expected,
            Skip::wrong_data(format!(
                "wrong fetched values from offset 0 to {last}, by their checksum: expected {expected:#x}, actual {actual:#x}"
            ))
        );
        Ok(())
    }
}

impl Fixture for Issuing<'_> {
    fn work(&self) -> Work {
        let operations = self.ops_per_round();
        let work = Work::new(operations * self.width.bytes());
        let per_reset = cache::operations(self.width.bytes(), self.cx.latency) / operations;
        Work {
            operations: Some(operations),
            audit_rounds: Some(AUDIT_ROUNDS),
            // Steps are counted in 64 bits.
            max_rounds: work.max_rounds.min((1 << 52) / operations).max(1),
            rounds_per_reset: (self.cache == Cache::Target).then_some(per_reset.max(1)),
            parts: self.parts(),
            window_rounds: match self.window {
                Some(window) => window / num_integer::gcd(window, operations),
                // A kernel waits only at its end.
                None => work.max_rounds,
            },
            ..work
        }
    }

    fn reset(&mut self, batch: &Batch) -> Result<()> {
        let first = self.cx.incoming(batch, self.cx.session.rank()).first().copied();
        first.map_or(Ok(()), |flow| self.cx.fill(&[self.model(batch, flow).model.before()]))
    }

    fn run(&mut self, batch: &Batch) -> Result<Timing> {
        let flow = self.cx.outgoing(batch).expect("only origins run");
        self.cx.issue(batch, self.model(batch, flow))
    }

    fn verify(&mut self, batch: &Batch) -> Result<()> {
        let me = self.cx.session.rank();
        match &self.cx.incoming(batch, me)[..] {
            [] => Ok(()),
            [flow] => self.check(batch, &[*flow]).context(*flow),
            flows => self.check(batch, flows).with_context(|| format!("all PEs -> PE {me}")),
        }
    }
}
