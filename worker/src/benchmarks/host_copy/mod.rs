//! `host-copy`: copies between the CPU and the GPU, as a benchmark and as checks.

mod buffers;
mod steps;

use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use bench_defs::catalogue::Flag;
use bench_defs::local::host_copy::{Data, GPU_PAGE, SIZES, SmallCopy, Way};
use bench_defs::local::pattern::{self, Pattern};
use bench_defs::local::prefetch::Location;
use bench_defs::local::region::Region;
use bench_defs::size::MIB;
use bench_defs::{Scope, Spec};
use results::{Library, Point, Unit};
use strum::VariantArray;

use self::buffers::{CopyBuffers, waiver};
use crate::benchmark::{Benchmark, Check, Config};
use crate::context::Context;
use crate::engine::{Batch, Fixture, Timing, Work};
use crate::gpu::gdrcopy;
use crate::local::allocation::PinnedPool;
use crate::local::gpus::Gpus;
use crate::local::harness::{AUDIT_ROUNDS, time_on_cpu};
use crate::session::Session;
use crate::skip::Skip;

/// The largest copy whose pinned memory is kept for the next point.
const POOLED: u64 = 256 * MIB;
/// It has some 300 points, and a small copy takes microseconds.
const BUDGET: Duration = Duration::from_millis(20);

pub struct HostCopy;

impl Benchmark for HostCopy {
    fn spec(&self) -> Spec {
        let spec = Spec::new("host-copy", "copies between CPU and GPU", Scope::Pe, SIZES);
        Spec { flags: vec![Flag::AlignGpuPages], has_checks: true, budget: BUDGET, ..spec }
    }

    fn points(&self, session: &Session) -> Result<Vec<Config>, Skip> {
        let gpus = session.gpus()?;
        let gpu = Location::Gpu(gpus.device.gpu.ordinal);
        let (path, path_detail) = gpus.path(Location::Host, gpu);
        let largest = session.request.sizes(SIZES).last().map_or(0, |&size| size.min(POOLED));
        let pool = Rc::new(PinnedPool::new(Region::span(GPU_PAGE, largest).buffer_bytes()));
        let mut configs = Vec::new();
        for way in Way::all() {
            let mut series =
                Point { path, path_detail: path_detail.clone(), ..gpus.point(way.method, 0) };
            [series.key.source, series.key.destination] =
                way.direction.order(Location::Host, gpu).map(|place| Some(place.to_string()));
            series.key.memory = Some(way.allocator.to_string());
            if let Some(reason) = waiver(way, gpus.device) {
                configs.push(Config::skipped(series, Skip::waived(reason)));
                continue;
            }
            for (size, latency) in way.sweep(&session.request) {
                let mut point = series.clone();
                point.key.size_bytes = size;
                if latency {
                    point.key.variant = Some("latency".into());
                    point.unit = Unit::Microseconds;
                }
                let pool = pool.clone();
                configs.push(Config::of(point, move |cx| {
                    Ok(Box::new(Copying::new(cx, way, size, &pool)?))
                }));
            }
            configs.extend(steps::configs(&session.request, way, &series));
        }
        Ok(configs)
    }

    fn checks(&self, session: &Session) -> Result<Vec<Check>, Skip> {
        let mut checks = Vec::new();
        for way in Way::all() {
            let waiver = waiver(way, session.gpus()?.device);
            for &data in Data::VARIANTS {
                let name = format!("{}/{}/{}/{data}", way.method, way.direction, way.allocator);
                let check =
                    Check::new(name, move |session| small_copies(session.gpus()?, way, data));
                checks.push(check.unless(waiver.clone()));
            }
        }
        Ok(checks)
    }

    fn library(&self) -> Option<(&'static str, Result<Library, String>)> {
        Some(("GDRCopy", gdrcopy::library()))
    }
}

struct Copying<'a> {
    gpus: &'a Gpus,
    buffers: CopyBuffers<'a>,
    region: Region,
    latency: bool,
}

impl<'a> Copying<'a> {
    fn new(cx: &Context<'a>, way: Way, size: u64, pool: &PinnedPool) -> Result<Self> {
        // What comes before the data is its guard, and a buffer starts on a GPU page.
        let start = if cx.session.request.align_gpu_pages { GPU_PAGE } else { 4096 };
        let region = Region::span(start, size);
        let gpus = cx.session.gpus()?;
        let buffers = CopyBuffers::new(gpus.harness()?, way, region.buffer_bytes(), pool)?;
        Ok(Self { gpus, buffers, region, latency: cx.latency })
    }

    fn pattern(&self, batch: &Batch) -> Pattern {
        Data::of_sample(batch.serial).pattern(self.gpus.seed(batch))
    }
}

impl Fixture for Copying<'_> {
    fn work(&self) -> Work {
        Work { audit_rounds: AUDIT_ROUNDS, ..Work::new(self.region.extent[0]) }
    }

    fn reset(&mut self, batch: &Batch) -> Result<()> {
        let (pattern, bytes) = (self.pattern(batch), self.region.buffer_bytes());
        let mut fills = self.buffers.both().into_iter().zip([pattern, pattern.inverse()]);
        fills.try_for_each(|((buffer, accessor), pattern)| accessor.fill(buffer, bytes, pattern))
    }

    fn run(&mut self, batch: &Batch) -> Result<Timing> {
        let (buffers, start, size) = (&self.buffers, self.region.origin[0], self.region.extent[0]);
        let issue = |part: std::ops::Range<u64>| {
            buffers.issue(start + part.start, start + part.start, part.end - part.start)
        };
        if buffers.are_queued() && !self.latency {
            return buffers.harness.time_queued(&buffers.harness.stream, batch, size, issue);
        }
        time_on_cpu(batch, size, self.latency, issue, || buffers.complete())
    }

    fn verify(&mut self, batch: &Batch) -> Result<()> {
        let pattern = self.pattern(batch);
        let [_, (destination, accessor)] = self.buffers.both();
        accessor.verify(destination, self.region, pattern)
    }
}

fn small_copies(gpus: &Gpus, way: Way, data: Data) -> Result<()> {
    let mut buffers =
        CopyBuffers::new(gpus.harness()?, way, SmallCopy::BUFFER as u64, &PinnedPool::new(0))?;
    for (copy, serial) in SmallCopy::all().zip(0..) {
        let (SmallCopy { from, to, size }, pattern) =
            (copy, data.pattern(pattern::seed(gpus.rank, serial)));
        let (source, destination) = copy.before(pattern);
        let [on_host, on_gpu] = way.direction.order(source, destination);
        let host = buffers.host.words(SmallCopy::BUFFER as u64)?;
        host.iter_mut().zip(pattern::words(&on_host)).for_each(|(word, value)| *word = value);
        buffers.harness.write(&buffers.gpu, 0, &on_gpu)?;

        buffers.issue(from as u64, to as u64, size as u64).and_then(|()| buffers.complete())?;
        let [_, destination] = way.direction.order(&buffers.host, &buffers.gpu);
        let words = buffers.harness.read(destination, 0..SmallCopy::BUFFER as u64 / 4)?;
        let bytes: Vec<u8> = words.into_iter().flat_map(u32::to_le_bytes).collect();
        copy.check(pattern, &bytes)
            .with_context(|| format!("copying {size} B from offset {from} to {to}"))?;
    }
    Ok(())
}
