//! One method along one route at one size.

use std::cell::Cell;
use std::time::Instant;

use anyhow::{Result, anyhow, bail};
use bench_defs::local::pattern::Pattern;
use bench_defs::local::prefetch::{Method, Place, admit};
use bench_defs::local::region::Region;
use results::Point;

use super::managed::{self, advise, prefetch};
use crate::engine::{Batch, Timing, Trial, Work};
use crate::gpu::cu;
use crate::gpu::sys::CUmem_advise::*;
use crate::local::buffer::Buffer;
use crate::local::pe::Pe;
use crate::local::rig::{Hands, Rig, timing};

#[derive(Clone, Copy)]
pub struct Move {
    pub method: Method,
    pub source: Place,
    pub destination: Place,
    pub size: u64,
}

impl Move {
    /// The explicit copy sets `copy_rate`, which the other methods of its route and size are judged by.
    pub fn measure(self, pe: &Pe, point: Point, copy_rate: &Cell<Option<f64>>) -> Result<Point> {
        let mut trial = Moving::new(pe, self)?;
        // A round uses up what the reset prepared: afterwards the pages are already there.
        let work = Work { max_rounds: 1, ..Work::bandwidth(self.size) };
        let mut point = pe.measure(point, &mut trial, work)?;
        match (point.value, copy_rate.get()) {
            (rate, _) if self.method == Method::Copy => copy_rate.set(rate),
            (Some(rate), Some(copy_rate)) => {
                point.warnings.extend(self.method.doubt(rate, copy_rate))
            }
            _ => {
                point.warnings.push("there is no explicit copy to show that the pages moved".into())
            }
        }
        Ok(point)
    }
}

struct Moving<'a> {
    pe: &'a Pe,
    what: Move,
    source: Hands<'a>,
    destination: Hands<'a>,
    /// The destination's GPU, or else the source's.
    rig: &'a Rig,
    region: Region,
    /// The managed pages, or the source of the explicit copy.
    data: Buffer,
    /// The destination of the explicit copy.
    copy: Option<Buffer>,
}

impl<'a> Moving<'a> {
    fn new(pe: &'a Pe, what: Move) -> Result<Self> {
        let hands = |place| match place {
            Place::Host => Ok(Hands::Cpu),
            Place::Gpu(ordinal) => pe.rig_on(ordinal).map(Hands::Gpu),
        };
        let (source, destination) = (hands(what.source)?, hands(what.destination)?);
        let rigs: Vec<&Rig> = [destination, source].into_iter().filter_map(Hands::rig).collect();
        let Some(&rig) = rigs.first() else { bail!("a route needs a GPU") };
        if let [to, from] = rigs[..] {
            to.context.open_peer(from.context)?;
            from.context.open_peer(to.context)?;
        }

        if what.method == Method::Copy {
            let region = Region::span(0, what.size);
            let plain = |hands: Hands| match hands.rig() {
                None => Buffer::pinned(rig.context, region.buffer_bytes()),
                Some(own) => Buffer::device(own.context, region.buffer_bytes()),
            };
            let (data, copy) = (plain(source)?, Some(plain(destination)?));
            return Ok(Self { pe, what, source, destination, rig, region, data, copy });
        }

        // Other processes may have taken memory since the plan was admitted.
        let bytes = what.size.next_multiple_of(16);
        for Rig { context, .. } in rigs {
            let card = Place::Gpu(context.device.gpu.ordinal);
            admit(card, &[bytes], context.free_bytes()?).map_err(|why| anyhow!(why))?;
        }
        let mut data = Buffer::managed(rig.context, bytes)?;
        match what.method {
            Method::ReadMostly => advise(
                &mut data,
                [CU_MEM_ADVISE_SET_READ_MOSTLY, CU_MEM_ADVISE_UNSET_READ_MOSTLY],
                what.destination,
            )?,
            Method::PreferredLocation => advise(
                &mut data,
                [CU_MEM_ADVISE_SET_PREFERRED_LOCATION, CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION],
                what.source,
            )?,
            Method::AccessedBy => advise(
                &mut data,
                [CU_MEM_ADVISE_SET_ACCESSED_BY, CU_MEM_ADVISE_UNSET_ACCESSED_BY],
                what.destination,
            )?,
            Method::Copy | Method::Prefetch | Method::Fault => {}
        }
        Ok(Self {
            pe,
            what,
            source,
            destination,
            rig,
            region: Region::whole([bytes, 1, 1]),
            data,
            copy: None,
        })
    }

    fn pattern(&self, batch: &Batch) -> Pattern {
        Pattern::ramp(self.pe.seed(batch))
    }

    /// A fault brings a whole page, so one word of each is enough. Remote access must read them all.
    fn read_on_cpu(&mut self) -> Result<Timing> {
        let (remote, page) =
            (self.what.method.is_remote_access(), managed::page_bytes() as usize / 4);
        let words = self.data.words(self.region.buffer_bytes())?;
        let fold = |seen, word: &u32| seen ^ word;
        let start = Instant::now();
        std::hint::black_box(match remote {
            true => words.iter().fold(0, fold),
            false => words.iter().step_by(page).fold(0, fold),
        });
        Ok(timing(start.elapsed()))
    }
}

impl Trial for Moving<'_> {
    fn reset(&mut self, batch: &Batch) -> Result<()> {
        let (bytes, pattern) = (self.data.bytes, self.pattern(batch));
        match &mut self.copy {
            Some(copy) => self.destination.fill(copy, bytes, pattern.inverse())?,
            None => {
                prefetch(self.data.address, bytes, self.what.source, &self.rig.stream)?;
                self.rig.stream.wait()?;
            }
        }
        self.source.fill(&mut self.data, bytes, pattern)
    }

    fn run(&mut self, _: &Batch) -> Result<Timing> {
        let (Rig { timer, stream, .. }, from, size) = (self.rig, self.data.address, self.what.size);
        let elapsed = match (&self.copy, self.what.method, self.destination) {
            (Some(copy), ..) => timer.time(stream, || {
                // SAFETY: both buffers hold `size` bytes, and the timer waits for the copy.
                Ok(unsafe { cu!(cuMemcpyAsync(copy.address, from, size as usize, stream.raw)) }?)
            }),
            // The calling thread does much of a prefetch's work, unless the stream is busy.
            (_, Method::Prefetch | Method::ReadMostly, _) => timer
                .time_ungated(stream, || Ok(prefetch(from, size, self.what.destination, stream)?)),
            (.., Hands::Gpu(rig)) => timer.time(stream, || rig.touch(&self.data, self.data.bytes)),
            (.., Hands::Cpu) => return self.read_on_cpu(),
        };
        elapsed.map(timing)
    }

    fn verify(&mut self, batch: &Batch) -> Result<()> {
        let pattern = self.pattern(batch);
        self.destination.verify(self.copy.as_mut().unwrap_or(&mut self.data), self.region, pattern)
    }
}
