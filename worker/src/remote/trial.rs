//! Runs a benchmark between PEs on the engine.

use std::time::Instant;

use anyhow::Result;
use bench_defs::pairs::Pair;
use bench_defs::ramp;

use super::stage::Stage;
use crate::engine::{Batch, Pass, Timing, Trial, Work};
use crate::memory::Buffer;
use crate::pulse;
use crate::transport::{Link, Order, Pace};

/// The longest pause that a lead-in makes up for.
const LONGEST_PAUSE: f64 = 0.1;

/// What sets one benchmark between PEs apart. Its methods see a batch as a [`Scene`].
pub trait Script {
    /// One round of one flow.
    fn work(&self) -> Work;
    /// The operations between waits for completion, if there is such a number.
    fn window(&self, all_rounds: &[u64], seat: usize) -> Option<u64>;
    /// What `flow`'s origin must issue.
    fn order(&self, scene: &Scene, flow: Pair) -> Order;
    /// A few of its operations, to see their path by. They come before any reset.
    fn trace(&self, stage: &Stage, flow: Pair) -> Order;
    /// As much work as `rounds` rounds, of the same kind, that touches nothing that is checked.
    fn filler(&self, rounds: u64, window: u64) -> Order;
    fn reset(&self, scene: &Scene, buffer: &mut dyn Buffer) -> Result<()>;
    fn verify(&self, scene: &Scene, buffer: &mut dyn Buffer) -> Result<()>;
}

/// One batch, as one PE sees it.
pub struct Scene<'a> {
    pub me: u32,
    pub stage: &'a Stage,
    pub batch: &'a Batch,
    /// Differs from point to point.
    salt: u64,
}

impl Scene<'_> {
    pub fn rounds(&self, flow: Pair) -> u64 {
        self.batch.all_rounds[self.stage.seat(flow.origin)]
    }

    pub fn checksum(&self, flow: Pair) -> u64 {
        self.batch.checksums[self.stage.seat(flow.origin)]
    }

    /// A seed that no other point, batch or `ranks` has.
    pub fn seed(&self, ranks: [u32; 2]) -> u64 {
        ramp::seed(&[self.salt, self.batch.serial, ranks[0].into(), ranks[1].into()])
    }

    /// The flows into `target` that issue anything in this batch.
    pub fn incoming(&self, target: u32) -> Vec<Pair> {
        self.stage.incoming(target).into_iter().filter(|&flow| self.rounds(flow) > 0).collect()
    }
}

pub struct RemoteTrial<'a> {
    pub me: u32,
    pub stage: &'a Stage,
    pub link: &'a mut dyn Link,
    pub script: &'a dyn Script,
    pub salt: u64,
    /// Send some traffic ahead of each timed batch. A shaped link saves up credit while it is idle,
    /// and would carry a short batch at many times its rate.
    pub lead_in: bool,
    /// Its cache holds the data of the next batch, and might be emptied if its core slept.
    pub stays_awake: bool,
    pub history: History,
}

/// What the batches so far tell about the next.
#[derive(Default)]
pub struct History {
    seconds_per_round: f64,
    seconds_per_byte: f64,
    rounds: u64,
    pub window: Option<u64>,
    idle_since: Option<Instant>,
    filler_fault: Option<anyhow::Error>,
}

impl<'a> RemoteTrial<'a> {
    fn scene<'b>(&self, batch: &'b Batch) -> Scene<'b>
    where
        'a: 'b,
    {
        Scene { me: self.me, stage: self.stage, batch, salt: self.salt }
    }

    fn pace(&self, pass: Pass) -> Pace {
        match pass {
            Pass::Singles => Pace::Singles,
            _ if self.script.work().latency => Pace::Serial,
            _ => Pace::Stream,
        }
    }

    fn issue(&mut self, order: &Order, pace: Pace) -> Result<Timing> {
        // A CPU reports progress after each window. A kernel says nothing until it ends.
        let silent_bytes = match order {
            _ if self.link.is_silent() => order.bytes(),
            Order::Transfers(transfers) => transfers.size * transfers.window.min(transfers.rounds),
            Order::Atomics(..) => 0,
        };
        let expected = 2.0 * self.history.seconds_per_byte * silent_bytes as f64;
        let timing = pulse::expecting(expected, || self.link.run(order, pace))?;
        self.history.idle_since = Some(Instant::now());
        Ok(timing)
    }

    fn fill(&mut self, rounds: u64) -> Result<()> {
        let mut order = self.script.filler(rounds, self.history.window.unwrap_or(1));
        if let (Order::Transfers(transfers), true) = (&mut order, self.link.is_silent()) {
            // A kernel gives each transfer in flight a slot of its own.
            transfers.window = transfers.slots;
        }
        self.issue(&order, self.pace(Pass::Timed)).map(drop)
    }

    /// Uses up the credit of the pause since the last batch.
    fn lead_in(&mut self) -> Result<()> {
        let Some(idle_since) = self.history.idle_since else { return Ok(()) };
        let pause = idle_since.elapsed().as_secs_f64().min(LONGEST_PAUSE);
        self.fill((pause / self.history.seconds_per_round).ceil().max(1.0) as u64)
    }

    fn order(&self, batch: &Batch) -> Order {
        self.script.order(&self.scene(batch), self.stage.outgoing().expect("only origins issue"))
    }
}

impl Trial for RemoteTrial<'_> {
    fn tune(&mut self) -> Result<()> {
        let pace = self.pace(Pass::Timed);
        let all_rounds = vec![1; self.stage.members.len()];
        let order = self.order(&Batch {
            pass: Pass::Timed,
            serial: 0,
            rounds: 1,
            all_rounds,
            checksums: Vec::new(),
        });
        pulse::expecting(self.history.seconds_per_byte * order.bytes_per_round() as f64, || {
            self.link.tune(&order, pace)
        })
    }

    fn reset(&mut self, batch: &Batch) -> Result<()> {
        self.script.reset(&self.scene(batch), self.link.buffer())?;
        self.link.synchronize()
    }

    fn run(&mut self, batch: &Batch) -> Result<Timing> {
        let order = self.order(batch);
        self.history.window = self.script.window(&batch.all_rounds, self.stage.seat(self.me));
        if self.lead_in {
            self.lead_in()?;
        }
        let timing = self.issue(&order, self.pace(batch.pass))?;
        self.history.rounds = batch.rounds;
        self.history.seconds_per_byte = timing.seconds / order.bytes() as f64;
        // The audit's rounds may be smaller than the point's.
        self.history.seconds_per_round =
            self.history.seconds_per_byte * self.script.work().bytes as f64;
        Ok(timing)
    }

    fn keep_loaded(&mut self) {
        if self.history.filler_fault.is_none() {
            let operations = self.script.work().operations.unwrap_or(1);
            let window = self.history.window.map_or(1, |window| window.div_ceil(operations));
            let rounds = self.history.rounds.min(window.max(self.history.rounds / 16));
            self.history.filler_fault = self.fill(rounds).err();
        }
    }

    fn verify(&mut self, batch: &Batch) -> Result<()> {
        self.history.filler_fault.take().map_or(Ok(()), Err)?;
        self.link.synchronize()?;
        self.script.verify(&self.scene(batch), self.link.buffer())
    }

    fn serve(&mut self) -> bool {
        self.link.serve() || self.stays_awake
    }
}
