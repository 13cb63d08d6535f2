//! `memset`: GPU fills, as a benchmark and as checks.

mod canvas;

use anyhow::{Context as _, Result, ensure};
use bench_defs::Benchmark;
use bench_defs::local::memset::{self, Fill, Kind, Memory, Mode};
use bench_defs::local::pattern::{self, Mismatch};
use bench_defs::local::prefetch::Place;
use bench_defs::local::region::Region;
use results::Point;

use self::canvas::{Canvas, waiver};
use super::pe::Pe;
use super::rig::{AUDIT_ROUNDS, Rig, time_on_cpu};
use super::task::{Check, Task};
use crate::engine::{Batch, Timing, Trial, Work};

pub fn plan(pe: &Pe) -> Vec<Task> {
    let to_host = pe.path(Place::Gpu(pe.device.gpu.ordinal), Place::Host);
    let task = |(fill, variant): (Fill, _)| {
        let mut point = pe.point(Benchmark::Memset, fill.kind, fill.size);
        (point.key.memory, point.key.variant) = (Some(fill.memory.to_string()), variant);
        if fill.memory != Memory::Device {
            (point.path, point.path_detail) = to_host.clone();
        }
        match waiver(fill.memory, pe.device) {
            Some(reason) => Task::waived(point, reason),
            None => Task::new(point, move |pe, point| measure(pe, point, fill)),
        }
    };
    memset::plan(&pe.request).into_iter().map(task).collect()
}

fn measure(pe: &Pe, point: Point, fill: Fill) -> Result<Point> {
    let rig = pe.rig()?;
    let canvas = Canvas::new(rig, fill)?;
    let work =
        Work { audit_rounds: AUDIT_ROUNDS, ..Work::bandwidth(canvas.region.payload_bytes()) };
    pe.measure(point, &mut Filling { pe, rig, canvas }, work)
}

struct Filling<'a> {
    pe: &'a Pe,
    rig: &'a Rig,
    canvas: Canvas,
}

impl Trial for Filling<'_> {
    fn reset(&mut self, batch: &Batch) -> Result<()> {
        self.canvas.poison(self.rig, self.pe.seed(batch))
    }

    fn run(&mut self, batch: &Batch) -> Result<Timing> {
        let (canvas, value) = (&self.canvas, self.pe.seed(batch));
        let issue = |units| canvas.issue(units, value);
        // A synchronous fill of host memory blocks, so it cannot be queued behind a gate.
        match canvas.fill.mode {
            Mode::Sync => time_on_cpu(batch, canvas.units(), false, issue, || {
                Ok(canvas.stream.synchronize()?)
            }),
            _ => self.rig.time_queued(&canvas.stream, batch, canvas.units(), issue),
        }
    }

    fn verify(&mut self, batch: &Batch) -> Result<()> {
        let Canvas { fill, region, buffer, .. } = &self.canvas;
        self.rig.verify(buffer, *region, fill.kind.pattern(self.pe.seed(batch)))
    }
}

pub fn checks(pe: &Pe) -> Vec<Check> {
    let case = |(fill, serial): (Fill, u64)| {
        let Fill { memory, kind, mode, offset, .. } = fill;
        let pitched = if memory == Memory::Device && kind.has_rows() { "-pitched" } else { "" };
        let name =
            format!("{memory}{pitched}/{kind}/{mode}/{}", if offset { "offset" } else { "origin" });
        let remark = (kind == Kind::ThreeD)
            .then_some("the driver has no 3D fill, so this is a 2D fill of each slice");
        let check =
            Check::new(name, move |pe| check(pe.rig()?, fill, pattern::seed(pe.rank, serial)));
        check.remarking(remark).unless(waiver(memory, pe.device))
    };
    let own = Check::new("verifier-finds-planted-errors", |pe| planted_errors(pe.rig()?));
    memset::cases().into_iter().zip(0..).map(case).chain([own]).collect()
}

fn filled(rig: &Rig, fill: Fill, value: u32) -> Result<Canvas> {
    let canvas = Canvas::new(rig, fill)?;
    canvas.poison(rig, value)?;
    canvas.issue(0..canvas.units(), value)?;
    // A synchronous fill must be seen by the copy that follows, with no help.
    if fill.mode != Mode::Sync {
        canvas.stream.wait()?;
    }
    Ok(canvas)
}

fn check(rig: &Rig, fill: Fill, value: u32) -> Result<()> {
    let (canvas, expected) = (filled(rig, fill, value)?, fill.kind.pattern(value));
    let inside = canvas.read(canvas.region)?;
    let all = canvas.read(Region::whole(canvas.region.buffer))?;
    canvas.region.check(expected, 0, &pattern::words(&all).collect::<Vec<_>>())?;
    Mismatch::between(&expected.bytes(inside.len()), &inside)
        .context("reading back the filled part alone")
}

/// The benchmarks rely on a kernel to verify, so this shows that it can fail.
fn planted_errors(rig: &Rig) -> Result<()> {
    const VALUE: u32 = 0x5a;
    let fill = Fill {
        memory: Memory::Device,
        kind: Kind::ThreeD,
        mode: Mode::CreatedStream,
        offset: true,
        size: 1 << 16,
        row: 101,
    };
    let canvas = filled(rig, fill, VALUE)?;
    let (region, expected) = (canvas.region, fill.kind.pattern(VALUE));
    rig.verify(&canvas.buffer, region, expected)?;
    // From the back: the guard, a row's padding, the box, and the byte before it.
    let row = region.offset_of(7, 2);
    let offsets = [region.buffer_bytes() - 1, row + fill.row, row + 50, row - 1];
    for (offset, planted) in offsets.into_iter().zip(1..) {
        let wrong = if offset == row + 50 { !VALUE } else { VALUE };
        rig.write(&canvas.buffer, offset, &[wrong as u8])?;
        let found = rig
            .verify(&canvas.buffer, region, expected)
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
