//! What each of GDRCopy's steps around the copy costs.

use std::time::Instant;

use anyhow::{Result, anyhow};
use bench_defs::Request;
use bench_defs::local::host_copy::{Direction, GPU_PAGE, Method, Way};
use bench_defs::local::pattern::Pattern;
use bench_defs::local::region::Region;
use results::{Key, Point, Unit};
use strum::VariantArray;

use super::buffers::gpu_buffer;
use crate::benchmark::Config;
use crate::engine::{Batch, Fixture, Timing, Work};
use crate::gpu::gdrcopy;
use crate::local::allocation::Allocation;
use crate::local::gpus::Gpus;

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
pub fn configs(request: &Request, way: Way, series: &Point) -> Vec<Config> {
    if (way.method, way.direction) != (Method::Gdrcopy, Direction::ToGpu) {
        return Vec::new();
    }
    let largest = way.sweep(request).iter().map(|&(size, _)| size).max().unwrap_or(1);
    let mut sizes = vec![GPU_PAGE, largest.div_ceil(GPU_PAGE).saturating_mul(GPU_PAGE)];
    sizes.dedup();
    let config = |step: Step, size_bytes| {
        let variant = Some(step.to_string());
        let key =
            Key { variant, size_bytes, source: None, destination: None, ..series.key.clone() };
        Config::of(Point { key, unit: Unit::Microseconds, ..series.clone() }, move |cx| {
            let gpus = cx.session.gpus()?;
            let buffer = gpu_buffer(gpus.harness()?, way.allocator, size_bytes)?;
            let region = Region { extent: [4, 1, 1], ..Region::whole([size_bytes, 1, 1]) };
            Ok(Box::new(Cycle { gpus, step, buffer, region }))
        })
    };
    let sweep = |&step| sizes.iter().map(move |&size| config(step, size));
    Step::VARIANTS.iter().flat_map(sweep).collect()
}

/// A round takes every step and writes one word, which shows that the mapping was real.
struct Cycle<'a> {
    gpus: &'a Gpus,
    step: Step,
    buffer: Allocation,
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
        let mut mapping = gdrcopy::open().map_err(|why| anyhow!(why))?;
        done(Some(Step::Open));
        // SAFETY: the buffer outlives the mapping.
        unsafe { mapping.pin(self.buffer.address(), self.region.buffer_bytes()) }?;
        done(Some(Step::Pin));
        mapping.map()?;
        done(Some(Step::Map));
        mapping.write(0, &word.to_le_bytes()).and_then(|()| mapping.flush())?;
        done(None);
        mapping.unmap()?;
        done(Some(Step::Unmap));
        mapping.unpin()?;
        done(Some(Step::Unpin));
        drop(mapping);
        done(Some(Step::Close));
        crate::heartbeat::tick();
        Ok(seconds)
    }
}

impl Fixture for Cycle<'_> {
    fn work(&self) -> Work {
        Work { max_rounds: 1, ..Work::new(self.region.buffer_bytes()) }
    }

    fn reset(&mut self, batch: &Batch) -> Result<()> {
        let poison = Pattern::constant(self.gpus.seed(batch)).inverse();
        self.gpus.harness()?.fill(&self.buffer, self.region.buffer_bytes(), poison)
    }

    fn run(&mut self, batch: &Batch) -> Result<Timing> {
        let singles: Vec<f64> =
            (0..batch.rounds).map(|_| self.round(self.gpus.seed(batch))).collect::<Result<_>>()?;
        Ok(Timing { seconds: singles.iter().sum(), singles, ..Timing::default() })
    }

    fn verify(&mut self, batch: &Batch) -> Result<()> {
        self.gpus.harness()?.verify(
            &self.buffer,
            self.region,
            Pattern::constant(self.gpus.seed(batch)),
        )
    }
}
