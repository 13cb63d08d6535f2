//! What each of GDRCopy's steps around the copy costs.

use std::time::Instant;

use anyhow::{Result, anyhow};
use bench_defs::local::host_copy::{Direction, GPU_PAGE, Method, Way};
use bench_defs::local::pattern::Pattern;
use bench_defs::local::region::Region;
use results::{Point, Unit};
use strum::VariantArray;

use super::ends::gpu_buffer;
use super::gdrcopy;
use crate::engine::{Batch, Timing, Trial, Work};
use crate::local::buffer::Buffer;
use crate::local::pe::Pe;
use crate::local::task::Task;

#[derive(Clone, Copy, PartialEq, strum::Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
enum Step {
    Open,
    Pin,
    Map,
    Unmap,
    Unpin,
    Close,
}

/// The steps for one GPU page and for the largest copy. They have no direction, so only one gets them.
pub fn plan(pe: &Pe, way: Way, series: &Point) -> Vec<Task> {
    if (way.method, way.direction) != (Method::Gdrcopy, Direction::ToGpu) {
        return Vec::new();
    }
    let largest = way.sweep(&pe.request).iter().map(|&(size, _)| size).max().unwrap_or(1);
    let mut sizes = vec![GPU_PAGE, largest.div_ceil(GPU_PAGE).saturating_mul(GPU_PAGE)];
    sizes.dedup();
    let task = |step: Step, size| {
        let mut point = Point { unit: Unit::Microseconds, ..series.clone() };
        (point.key.variant, point.key.size_bytes) = (Some(step.to_string()), size);
        (point.key.source, point.key.destination) = (None, None);
        Task::new(point, move |pe, point| {
            let buffer = gpu_buffer(pe.rig()?, way.allocator, size)?;
            let region = Region { extent: [4, 1, 1], ..Region::whole([size, 1, 1]) };
            let work = Work { latency: true, max_rounds: 1, ..Work::bandwidth(size) };
            pe.measure(point, &mut Cycle { pe, step, buffer, region }, work)
        })
    };
    Step::VARIANTS
        .iter()
        .flat_map(|&step| sizes.iter().map(move |&size| task(step, size)))
        .collect()
}

/// A round takes every step and writes one word, which shows that the mapping was real.
struct Cycle<'a> {
    pe: &'a Pe,
    step: Step,
    buffer: Buffer,
    region: Region,
}

impl Cycle<'_> {
    /// The seconds of the step that is measured.
    fn round(&self, word: u32) -> Result<f64> {
        let (mut seconds, mut last) = (0.0, Instant::now());
        let mut done = |step: Option<Step>| {
            if step == Some(self.step) {
                seconds = last.elapsed().as_secs_f64();
            }
            last = Instant::now();
        };
        let mut session = gdrcopy::open().map_err(|why| anyhow!(why))?;
        done(Some(Step::Open));
        // SAFETY: the buffer outlives the session.
        unsafe { session.pin(self.buffer.address, self.region.buffer_bytes()) }?;
        done(Some(Step::Pin));
        session.map()?;
        done(Some(Step::Map));
        session.write(0, &word.to_le_bytes()).and_then(|()| session.flush())?;
        done(None);
        session.unmap()?;
        done(Some(Step::Unmap));
        session.unpin()?;
        done(Some(Step::Unpin));
        drop(session);
        done(Some(Step::Close));
        crate::pulse::tick();
        Ok(seconds)
    }
}

impl Trial for Cycle<'_> {
    fn reset(&mut self, batch: &Batch) -> Result<()> {
        let poison = Pattern::constant(self.pe.seed(batch)).inverse();
        self.pe.rig()?.fill(&self.buffer, self.region.buffer_bytes(), poison)
    }

    fn run(&mut self, batch: &Batch) -> Result<Timing> {
        let singles: Vec<f64> =
            (0..batch.rounds).map(|_| self.round(self.pe.seed(batch))).collect::<Result<_>>()?;
        Ok(Timing { seconds: singles.iter().sum(), singles, ..Timing::default() })
    }

    fn verify(&mut self, batch: &Batch) -> Result<()> {
        self.pe.rig()?.verify(&self.buffer, self.region, Pattern::constant(self.pe.seed(batch)))
    }
}
