//! `memset`: GPU fills, as a benchmark and as checks.

mod target;

use anyhow::{Context as _, Result, ensure};
use bench_defs::local::memset::{self, Fill, Kind, Memory, Mode};
use bench_defs::local::pattern::{self, Mismatch};
use bench_defs::local::prefetch::Location;
use bench_defs::local::region::Region;
use bench_defs::{Scope, Spec};

use self::target::{MemsetTarget, waiver};
use crate::benchmark::{Benchmark, Check, Config};
use crate::engine::{Batch, Fixture, Timing, Work};
use crate::local::gpus::Gpus;
use crate::local::harness::{AUDIT_ROUNDS, GpuHarness, time_on_cpu};
use crate::session::Session;
use crate::skip::Skip;

pub struct Memset;

impl Benchmark for Memset {
    fn spec(&self) -> Spec {
        Spec { has_checks: true, ..Spec::new("memset", "GPU fills", Scope::Pe, memset::SIZES) }
    }

    fn points(&self, session: &Session) -> Result<Vec<Config>, Skip> {
        let gpus = session.gpus()?;
        let to_host = gpus.path(Location::Gpu(gpus.device.gpu.ordinal), Location::Host);
        let config = |(fill, variant): (Fill, _)| {
            let mut point = gpus.point(fill.kind, fill.size);
            point.key.memory = Some(fill.memory.to_string());
            point.key.variant = variant;
            if fill.memory != Memory::Device {
                (point.path, point.path_detail) = to_host.clone();
            }
            let config = Config::of(point, move |cx| {
                let gpus = cx.session.gpus()?;
                let harness = gpus.harness()?;
                Ok(Box::new(Filling { gpus, harness, target: MemsetTarget::new(harness, fill)? }))
            });
            config.unless(waiver(fill.memory, gpus.device))
        };
        Ok(memset::plan(&session.request).into_iter().map(config).collect())
    }

    fn checks(&self, session: &Session) -> Result<Vec<Check>, Skip> {
        let gpus = session.gpus()?;
        let case = |(fill, serial): (Fill, u64)| {
            let Fill { memory, kind, mode, offset, .. } = fill;
            let pitched = if memory == Memory::Device && kind.has_rows() { "-pitched" } else { "" };
            let start = if offset { "offset" } else { "origin" };
            let remark = (kind == Kind::ThreeD)
                .then_some("the driver has no 3D fill, so this is a 2D fill of each slice");
            let value = pattern::seed(gpus.rank, serial);
            let test = move |session: &Session| check(session.gpus()?.harness()?, fill, value);
            let check = Check::new(format!("{memory}{pitched}/{kind}/{mode}/{start}"), test);
            check.remarking(remark).unless(waiver(memory, gpus.device))
        };
        let test = |session: &Session| planted_errors(session.gpus()?.harness()?);
        let own = Check::new("verifier-finds-planted-errors", test);
        Ok(memset::cases().into_iter().zip(0..).map(case).chain([own]).collect())
    }
}

struct Filling<'a> {
    gpus: &'a Gpus,
    harness: &'a GpuHarness,
    target: MemsetTarget,
}

impl Fixture for Filling<'_> {
    fn work(&self) -> Work {
        Work { audit_rounds: AUDIT_ROUNDS, ..Work::new(self.target.region.payload_bytes()) }
    }

    fn reset(&mut self, batch: &Batch) -> Result<()> {
        self.target.poison(self.harness, self.gpus.seed(batch))
    }

    fn run(&mut self, batch: &Batch) -> Result<Timing> {
        let (target, value) = (&self.target, self.gpus.seed(batch));
        let issue = |units| target.issue(units, value);
        // A synchronous fill of host memory blocks, so it cannot be queued behind a gate.
        match target.fill.mode {
            Mode::Sync => time_on_cpu(batch, target.units(), false, issue, || {
                Ok(target.stream.synchronize()?)
            }),
            _ => self.harness.time_queued(&target.stream, batch, target.units(), issue),
        }
    }

    fn verify(&mut self, batch: &Batch) -> Result<()> {
        let MemsetTarget { fill, region, buffer, .. } = &self.target;
        self.harness.verify(buffer, *region, fill.kind.pattern(self.gpus.seed(batch)))
    }
}

fn filled(harness: &GpuHarness, fill: Fill, value: u32) -> Result<MemsetTarget> {
    let target = MemsetTarget::new(harness, fill)?;
    target.poison(harness, value)?;
    target.issue(0..target.units(), value)?;
    // A synchronous fill must be seen by the copy that follows, with no help.
    if fill.mode != Mode::Sync {
        target.stream.wait()?;
    }
    Ok(target)
}

fn check(harness: &GpuHarness, fill: Fill, value: u32) -> Result<()> {
    let (target, expected) = (filled(harness, fill, value)?, fill.kind.pattern(value));
    let inside = target.read(target.region)?;
    let all = target.read(Region::whole(target.region.buffer))?;
    target.region.check(expected, 0, &pattern::words(&all).collect::<Vec<_>>())?;
    Mismatch::between(&expected.bytes(inside.len()), &inside)
        .context("reading back the filled part alone")
}

/// The benchmarks rely on a kernel to verify, so this shows that it can fail.
fn planted_errors(harness: &GpuHarness) -> Result<()> {
    const VALUE: u32 = 0x5a;
    let fill = Fill {
        memory: Memory::Device,
        kind: Kind::ThreeD,
        mode: Mode::CreatedStream,
        offset: true,
        size: 1 << 16,
        row: 101,
    };
    let target = filled(harness, fill, VALUE)?;
    let (region, expected) = (target.region, fill.kind.pattern(VALUE));
    harness.verify(&target.buffer, region, expected)?;
    // From the back: the guard, a row's padding, the box, and the byte before it.
    let row = region.offset_of(7, 2);
    let offsets = [region.buffer_bytes() - 1, row + fill.row, row + 50, row - 1];
    for (offset, planted) in offsets.into_iter().zip(1..) {
        let wrong = if offset == row + 50 { !VALUE } else { VALUE };
        harness.write(&target.buffer, offset, &[wrong as u8])?;
        let found = harness
            .verify(&target.buffer, region, expected)
            .err()
            .map(anyhow::Error::downcast::<Mismatch>)
            .transpose()?;
        let found = found.and_then(|found| Some((found.count, found.first.first()?.0)));
        ensure!(
            found == Some((planted, offset / 4 * 4)),
            "with {planted} wrong words from byte {offset} on, it found {found:?}"
        );
    }
    Ok(())
}
