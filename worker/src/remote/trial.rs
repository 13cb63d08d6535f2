//! Runs a benchmark between PEs on the engine.

use anyhow::Result;
use bench_defs::pairs::Pair;
use bench_defs::ramp;
use bench_defs::transfers::{Direction, Transfers};

use super::layout::SCRATCH_HALF;
use super::stage::Stage;
use crate::engine::{Batch, Pass, Timing, Trial, Work};
use crate::memory::Buffer;
use crate::pulse;
use crate::transport::{Link, Order, Pace};

/// What sets one benchmark between PEs apart. Its methods see a batch as a [`Scene`].
pub trait Script {
    /// One round of one flow.
    fn work(&self) -> Work;
    /// Which way its data flows.
    fn direction(&self) -> Direction;
    /// What `flow`'s origin must issue.
    fn order(&self, scene: &Scene, flow: Pair) -> Order;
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
    /// From the last batch.
    pub seconds_per_byte: f64,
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
        pulse::expecting(self.seconds_per_byte * order.bytes_per_round() as f64, || {
            self.link.tune(&order, pace)
        })
    }

    fn reset(&mut self, batch: &Batch) -> Result<()> {
        self.script.reset(&self.scene(batch), self.link.buffer())?;
        self.link.synchronize()
    }

    fn run(&mut self, batch: &Batch) -> Result<Timing> {
        let order = self.order(batch);
        let pace = self.pace(batch.pass);
        if self.lead_in && pace == Pace::Stream && batch.pass == Pass::Timed {
            self.link.run(&scratch_transfers(self.script.direction(), SCRATCH_HALF, 1), pace)?;
        }
        let bytes = order.bytes_per_round() as f64 * order.rounds() as f64;
        // A CPU reports progress after each window. A kernel says nothing until it ends.
        let silent_bytes = match &order {
            _ if self.link.is_silent() => bytes,
            Order::Transfers(transfers) => {
                (transfers.size * transfers.window.min(transfers.rounds)) as f64
            }
            Order::Atomics(..) => 0.0,
        };
        let timing = pulse::expecting(2.0 * self.seconds_per_byte * silent_bytes, || {
            self.link.run(&order, pace)
        })?;
        self.seconds_per_byte = timing.seconds / bytes;
        Ok(timing)
    }

    fn verify(&mut self, batch: &Batch) -> Result<()> {
        self.link.synchronize()?;
        self.script.verify(&self.scene(batch), self.link.buffer())
    }

    fn serve(&mut self) -> bool {
        self.link.serve()
    }
}

/// Transfers, one at a time, that touch nothing that is checked.
pub fn scratch_transfers(direction: Direction, size: u64, rounds: u64) -> Order {
    Order::Transfers(Transfers {
        direction,
        seed: 0,
        local: 0,
        remote: SCRATCH_HALF,
        size,
        rounds,
        slots: 1,
        window: 1,
    })
}
