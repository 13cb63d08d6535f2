//! One method along one route at one size.

use std::cell::Cell;
use std::rc::Rc;

use anyhow::{Result, anyhow, bail};
use bench_defs::local::pattern::Pattern;
use bench_defs::local::prefetch::{Location, Method, admit};
use bench_defs::local::region::Region;
use results::Point;

use super::managed::{self, advise, prefetch};
use crate::engine::{Batch, Fixture, Timing, Work, clock};
use crate::gpu::cu;
use crate::gpu::sys::CUmem_advise::*;
use crate::local::allocation::Allocation;
use crate::local::gpus::Gpus;
use crate::local::harness::{Accessor, GpuHarness};

#[derive(Clone, Copy)]
pub struct Move {
    pub method: Method,
    pub source: Location,
    pub destination: Location,
    pub size: u64,
}

pub struct Moving<'a> {
    gpus: &'a Gpus,
    what: Move,
    source: Accessor<'a>,
    destination: Accessor<'a>,
    /// The destination's GPU, or else the source's.
    harness: &'a GpuHarness,
    region: Region,
    /// The managed pages, or the source of the explicit copy.
    data: Allocation,
    /// The destination of the explicit copy.
    copy: Option<Allocation>,
    /// The explicit copy sets it, and the other methods of its route and size are judged by it.
    copy_rate: Rc<Cell<Option<f64>>>,
}

impl<'a> Moving<'a> {
    pub fn new(gpus: &'a Gpus, what: Move, copy_rate: Rc<Cell<Option<f64>>>) -> Result<Self> {
        let accessor = |place| match place {
            Location::Host => Ok(Accessor::Cpu),
            Location::Gpu(ordinal) => gpus.harness_on(ordinal).map(Accessor::Gpu),
        };
        let (source, destination) = (accessor(what.source)?, accessor(what.destination)?);
        let harnesses: Vec<&GpuHarness> =
            [destination, source].into_iter().filter_map(Accessor::harness).collect();
        let Some(&harness) = harnesses.first() else { bail!("a route needs a GPU") };
        if let [to, from] = harnesses[..] {
            to.context.open_peer(from.context)?;
            from.context.open_peer(to.context)?;
        }

        if what.method == Method::Copy {
            let region = Region::span(0, what.size);
            let plain = |accessor: Accessor| match accessor.harness() {
                None => Allocation::pinned(harness.context, region.buffer_bytes()),
                Some(own) => Allocation::device(own.context, region.buffer_bytes()),
            };
            let (data, copy) = (plain(source)?, Some(plain(destination)?));
            return Ok(Self {
                gpus,
                what,
                source,
                destination,
                harness,
                region,
                data,
                copy,
                copy_rate,
            });
        }

        // Other processes may have taken memory since the plan was admitted.
        let bytes = what.size.next_multiple_of(16);
        for GpuHarness { context, .. } in harnesses {
            let card = Location::Gpu(context.device.gpu.ordinal);
            admit(card, &[bytes], context.free_bytes()?).map_err(|why| anyhow!(why))?;
        }
        let mut data = Allocation::managed(harness.context, bytes)?;
        let advice = match what.method {
            Method::ReadMostly => Some((
                [CU_MEM_ADVISE_SET_READ_MOSTLY, CU_MEM_ADVISE_UNSET_READ_MOSTLY],
                what.destination,
            )),
            Method::PreferredLocation => Some((
                [CU_MEM_ADVISE_SET_PREFERRED_LOCATION, CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION],
                what.source,
            )),
            Method::AccessedBy => Some((
                [CU_MEM_ADVISE_SET_ACCESSED_BY, CU_MEM_ADVISE_UNSET_ACCESSED_BY],
                what.destination,
            )),
            Method::Copy | Method::Prefetch | Method::Fault => None,
        };
        if let Some((advice, location)) = advice {
            advise(&mut data, advice, location)?;
        }
        let region = Region::whole([bytes, 1, 1]);
        Ok(Self { gpus, what, source, destination, harness, region, data, copy: None, copy_rate })
    }

    fn pattern(&self, batch: &Batch) -> Pattern {
        Pattern::ramp(self.gpus.seed(batch))
    }

    /// A fault brings a whole page, so one word of each is enough. Remote access must read them all.
    fn read_on_cpu(&mut self) -> Result<Timing> {
        let (remote, page) =
            (self.what.method.is_remote_access(), managed::page_bytes() as usize / 4);
        let words = self.data.words(self.region.buffer_bytes())?;
        let fold = |seen, word: &u32| seen ^ word;
        clock::together(|| {
            std::hint::black_box(match remote {
                true => words.iter().fold(0, fold),
                false => words.iter().step_by(page).fold(0, fold),
            });
            Ok(())
        })
    }
}

impl Fixture for Moving<'_> {
    /// A round uses up what the reset prepared: afterwards the pages are already there.
    fn work(&self) -> Work {
        Work { max_rounds: 1, ..Work::new(self.what.size) }
    }

    fn reset(&mut self, batch: &Batch) -> Result<()> {
        let (bytes, pattern) = (self.data.bytes(), self.pattern(batch));
        match &mut self.copy {
            Some(copy) => self.destination.fill(copy, bytes, pattern.inverse())?,
            None => {
                prefetch(self.data.address(), bytes, self.what.source, &self.harness.stream)?;
                self.harness.stream.wait()?;
            }
        }
        self.source.fill(&mut self.data, bytes, pattern)
    }

    fn run(&mut self, _: &Batch) -> Result<Timing> {
        let (GpuHarness { timer, stream, .. }, from, size) =
            (self.harness, self.data.address(), self.what.size);
        let elapsed = match (&self.copy, self.what.method, self.destination) {
            (Some(copy), ..) => timer.time(stream, || {
                // SAFETY: both buffers hold `size` bytes, and the timer waits for the copy.
                Ok(unsafe { cu!(cuMemcpyAsync(copy.address(), from, size as usize, stream.raw)) }?)
            }),
            // The calling thread does much of a prefetch's work, unless the stream is busy.
            (_, Method::Prefetch | Method::ReadMostly, _) => timer
                .time_ungated(stream, || Ok(prefetch(from, size, self.what.destination, stream)?)),
            (.., Accessor::Gpu(harness)) => {
                timer.time(stream, || harness.touch(&self.data, self.data.bytes()))
            }
            (.., Accessor::Cpu) => return self.read_on_cpu(),
        };
        elapsed.map(Timing::from)
    }

    fn verify(&mut self, batch: &Batch) -> Result<()> {
        let pattern = self.pattern(batch);
        self.destination.verify(self.copy.as_mut().unwrap_or(&mut self.data), self.region, pattern)
    }

    fn annotate(&self, point: &mut Point) {
        match (point.value, self.copy_rate.get()) {
            (rate, _) if self.what.method == Method::Copy => self.copy_rate.set(rate),
            (Some(rate), Some(copy_rate)) => {
                point.warnings.extend(self.what.method.doubt(rate, copy_rate))
            }
            _ => {
                point.warnings.push("there is no explicit copy to show that the pages moved".into())
            }
        }
    }
}
