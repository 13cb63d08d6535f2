//! `host-copy`: copies between the CPU and the GPU, as a benchmark and as checks.

mod ends;
pub mod gdrcopy;
mod steps;

use anyhow::{Context as _, Result};
use bench_defs::Benchmark;
use bench_defs::local::host_copy::{Data, GPU_PAGE, SmallCopy, Way};
use bench_defs::local::pattern::{self, Pattern};
use bench_defs::local::prefetch::Place;
use bench_defs::local::region::Region;
use results::{Point, Unit};
use strum::VariantArray;

use self::ends::{Ends, waiver};
use super::pe::Pe;
use super::rig::{AUDIT_ROUNDS, time_on_cpu};
use super::task::{Check, Task};
use crate::engine::{Batch, Timing, Trial, Work};

pub fn plan(pe: &Pe) -> Vec<Task> {
    let gpu = Place::Gpu(pe.device.gpu.ordinal);
    let (path, path_detail) = pe.path(Place::Host, gpu);
    let mut tasks = Vec::new();
    for way in Way::all() {
        let mut series = Point {
            path,
            path_detail: path_detail.clone(),
            ..pe.point(Benchmark::HostCopy, way.method, 0)
        };
        let [source, destination] =
            way.direction.order(Place::Host, gpu).map(|place| Some(place.to_string()));
        (series.key.source, series.key.destination) = (source, destination);
        series.key.memory = Some(way.allocator.to_string());
        if let Some(reason) = waiver(way, pe.device) {
            tasks.push(Task::waived(series, reason));
            continue;
        }
        for (size, latency) in way.sweep(&pe.request) {
            let mut point = series.clone();
            point.key.size_bytes = size;
            if latency {
                (point.key.variant, point.unit) = (Some("latency".into()), Unit::Microseconds);
            }
            tasks.push(Task::new(point, move |pe, point| measure(pe, point, way, latency)));
        }
        tasks.extend(steps::plan(pe, way, &series));
    }
    tasks
}

fn measure(pe: &Pe, point: Point, way: Way, latency: bool) -> Result<Point> {
    // What comes before the data is its guard, and a buffer starts on a GPU page.
    let start = if pe.request.align_gpu_pages { GPU_PAGE } else { 4096 };
    let region = Region::span(start, point.key.size_bytes);
    let ends = Ends::new(pe.rig()?, way, region.buffer_bytes())?;
    let work =
        Work { latency, audit_rounds: AUDIT_ROUNDS, ..Work::bandwidth(point.key.size_bytes) };
    pe.measure(point, &mut Copying { pe, ends, region, latency }, work)
}

struct Copying<'a> {
    pe: &'a Pe,
    ends: Ends<'a>,
    region: Region,
    latency: bool,
}

impl Copying<'_> {
    fn pattern(&self, batch: &Batch) -> Pattern {
        Data::of_sample(batch.serial).pattern(self.pe.seed(batch))
    }
}

impl Trial for Copying<'_> {
    fn reset(&mut self, batch: &Batch) -> Result<()> {
        let (pattern, bytes) = (self.pattern(batch), self.region.buffer_bytes());
        let mut fills = self.ends.both().into_iter().zip([pattern, pattern.inverse()]);
        fills.try_for_each(|((buffer, hands), pattern)| hands.fill(buffer, bytes, pattern))
    }

    fn run(&mut self, batch: &Batch) -> Result<Timing> {
        let (ends, start, size) = (&self.ends, self.region.origin[0], self.region.extent[0]);
        let issue = |part: std::ops::Range<u64>| {
            ends.issue(start + part.start, start + part.start, part.end - part.start)
        };
        if ends.are_queued() && !self.latency {
            return ends.rig.time_queued(&ends.rig.stream, batch, size, issue);
        }
        time_on_cpu(batch, size, self.latency, issue, || ends.complete())
    }

    fn verify(&mut self, batch: &Batch) -> Result<()> {
        let pattern = self.pattern(batch);
        let [_, (destination, hands)] = self.ends.both();
        hands.verify(destination, self.region, pattern)
    }
}

pub fn checks(pe: &Pe) -> Vec<Check> {
    let mut checks = Vec::new();
    for way in Way::all() {
        let waiver = waiver(way, pe.device);
        for &data in Data::VARIANTS {
            let name = format!("{}/{}/{}/{data}", way.method, way.direction, way.allocator);
            checks.push(
                Check::new(name, move |pe| small_copies(pe, way, data)).unless(waiver.clone()),
            );
        }
    }
    checks
}

fn small_copies(pe: &Pe, way: Way, data: Data) -> Result<()> {
    let mut ends = Ends::new(pe.rig()?, way, SmallCopy::BUFFER as u64)?;
    for (copy, serial) in SmallCopy::all().zip(0..) {
        let (SmallCopy { from, to, size }, pattern) =
            (copy, data.pattern(pattern::seed(pe.rank, serial)));
        let (source, destination) = copy.before(pattern);
        let [on_host, on_gpu] = way.direction.order(source, destination);
        let host = ends.host.words(SmallCopy::BUFFER as u64)?;
        host.iter_mut().zip(pattern::words(&on_host)).for_each(|(word, value)| *word = value);
        ends.rig.write(&ends.gpu, 0, &on_gpu)?;

        ends.issue(from as u64, to as u64, size as u64).and_then(|()| ends.complete())?;
        let [_, destination] = way.direction.order(&ends.host, &ends.gpu);
        let words = ends.rig.read(destination, 0..SmallCopy::BUFFER as u64 / 4)?;
        let bytes: Vec<u8> = words.into_iter().flat_map(u32::to_le_bytes).collect();
        copy.check(pattern, &bytes)
            .with_context(|| format!("copying {size} B from offset {from} to {to}"))?;
    }
    Ok(())
}
