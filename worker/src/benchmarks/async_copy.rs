//! `async-copy`: copies from global to shared memory, as a benchmark and as checks.

use anyhow::{Context as _, Result, ensure};
use bench_defs::local::async_copy::{Case, Method, THREADS, ramp_sum};
use bench_defs::local::pattern::{self, Pattern};
use bench_defs::size::{self, GIB};
use bench_defs::{Scope, Sizes, Spec};
use kernels::catalogue::{ASYNC_CHECK, ASYNC_STREAM};
use results::Point;

use crate::benchmark::{Benchmark, Check, Config};
use crate::engine::{Batch, Fixture, Timing, Work};
use crate::gpu::sys::CUdevice_attribute::*;
use crate::gpu::{Arg, DeviceMemory, Grid, Kernel, Module};
use crate::local::allocation::Allocation;
use crate::local::gpus::Gpus;
use crate::local::harness::GpuHarness;
use crate::session::Session;
use crate::skip::Skip;

/// Data must be this many times the L2 cache for the figure to be that of the GPU's memory.
const TIMES_THE_CACHE: u64 = 4;

pub struct AsyncCopy;

impl Benchmark for AsyncCopy {
    fn spec(&self) -> Spec {
        let summary = "copies from global to shared memory";
        Spec {
            has_checks: true,
            ..Spec::new("async-copy", summary, Scope::Pe, Sizes::Bytes(GIB, GIB))
        }
    }

    fn points(&self, session: &Session) -> Result<Vec<Config>, Skip> {
        let gpus = session.gpus()?;
        // The widest copy is 16 bytes.
        let whole = |size: u64| size.max(16) / 16 * 16;
        let mut sizes: Vec<u64> =
            session.request.sizes(self.spec().sizes).into_iter().map(whole).collect();
        sizes.dedup();
        let config = |method: Method, size| {
            let (op, variant, _) = method.names();
            let mut point = gpus.point(op, size);
            point.key.variant = Some(variant);
            Config::of(point, move |cx| {
                Ok(Box::new(Streaming::new(cx.session.gpus()?, method, size)?))
            })
            .unless(method.waiver(gpus.device.arch))
        };
        let sweep = |method| sizes.iter().map(move |&size| config(method, size));
        Ok(Method::all().into_iter().flat_map(sweep).collect())
    }

    fn checks(&self, session: &Session) -> Result<Vec<Check>, Skip> {
        let arch = session.gpus()?.device.arch;
        let case = |case: Case| {
            let name = format!("{}-byte/{}-thread", case.element_bytes, case.threads);
            let remark = (case.element_bytes < 4).then_some(
                "under 4 bytes there is no asynchronous instruction, so the copies are plain",
            );
            Check::new(name, move |session| exchange(session.gpus()?, case))
                .remarking(remark)
                .unless(Case::waiver(arch))
        };
        let own =
            Check::new("checksum-finds-planted-errors", |session| planted_errors(session.gpus()?));
        Ok(Case::all().map(case).chain([own]).collect())
    }
}

struct Streaming<'a> {
    gpus: &'a Gpus,
    harness: &'a GpuHarness,
    kernel: Kernel,
    grid: Grid,
    data: Allocation,
    /// The sum of every word that every round found in shared memory.
    total: DeviceMemory,
    cache_bytes: u64,
}

impl<'a> Streaming<'a> {
    fn new(gpus: &'a Gpus, method: Method, size: u64) -> Result<Self> {
        let harness = gpus.harness()?;
        let kernel = Module::load(harness.context, &ASYNC_STREAM)?.kernel(&method.names().2)?;
        let grid = Grid::new(kernel.resident_blocks(THREADS, 0)?, THREADS);
        let (data, total) =
            (Allocation::device(harness.context, size)?, DeviceMemory::new(harness.context, 8)?);
        let cache_bytes = gpus.device.attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?.into();
        Ok(Self { gpus, harness, kernel, grid, data, total, cache_bytes })
    }

    fn prepare(&self, seed: u32) -> Result<()> {
        self.total.write(0, &[0; 8])?;
        self.harness.fill(&self.data, self.data.bytes(), Pattern::ramp(seed))?;
        // Otherwise the first round would pay for writing the end of the fill out of the cache.
        self.harness.touch(&self.data, self.data.bytes())?;
        self.harness.stream.wait()
    }

    fn queue(&self) -> Result<()> {
        let args: [&dyn Arg; 3] = [&self.data.address(), &self.data.bytes(), &self.total.address()];
        // SAFETY: these are the kernel's parameters, and the buffers wait for it when they are freed.
        unsafe { self.kernel.launch(&self.harness.stream, self.grid, &args) }
    }

    /// By how much the sum exceeds that of `rounds` rounds over the data of `seed`.
    fn excess(&self, seed: u32, rounds: u64) -> Result<i64> {
        let mut total = [0; 8];
        self.harness.stream.wait()?;
        self.total.read(0, &mut total)?;
        let expected = ramp_sum(seed, self.data.bytes() / 4).wrapping_mul(rounds);
        Ok(u64::from_ne_bytes(total).wrapping_sub(expected) as i64)
    }
}

impl Fixture for Streaming<'_> {
    fn work(&self) -> Work {
        Work::new(self.data.bytes())
    }

    fn reset(&mut self, batch: &Batch) -> Result<()> {
        self.prepare(self.gpus.seed(batch))
    }

    fn run(&mut self, batch: &Batch) -> Result<Timing> {
        self.harness.time_queued(&self.harness.stream, batch, 1, |_| self.queue())
    }

    fn verify(&mut self, batch: &Batch) -> Result<()> {
        let excess = self.excess(self.gpus.seed(batch), batch.rounds)?;
        let wrong = format!("the sum of the words that reached shared memory is off by {excess}");
        ensure!(excess == 0, Skip::wrong_data(wrong));
        Ok(())
    }

    fn annotate(&self, point: &mut Point) {
        point.settings.ctas = Some(self.grid.blocks);
        point.settings.threads_per_cta = Some(THREADS);
        if self.data.bytes() < TIMES_THE_CACHE * self.cache_bytes {
            let cache = size::approximate(self.cache_bytes);
            point.warnings.push(format!("much of the data comes from the {cache} L2 cache"));
        }
    }
}

fn exchange(gpus: &Gpus, case: Case) -> Result<()> {
    let harness = gpus.harness()?;
    let kernel = Module::load(harness.context, &ASYNC_CHECK)?
        .kernel(&format!("exchange_{}", case.element_bytes))?;
    let shared_bytes =
        gpus.device.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
    kernel.allow_shared(shared_bytes)?;
    let (grid, room) = (
        Grid { blocks: 1, threads: case.threads, shared_bytes },
        shared_bytes - Case::BARRIER_BYTES,
    );
    let (source, seen) = (
        Allocation::device(harness.context, room.into())?,
        Allocation::device(harness.context, room.into())?,
    );
    for count in case.counts(room) {
        let seed = pattern::seed(gpus.rank, count.into());
        let data = Pattern::ramp(seed);
        harness.fill(&source, room.into(), data)?;
        // Neither the data nor the poison, so that whatever the kernel fails to report shows.
        harness.fill(&seen, room.into(), Pattern::ramp(seed ^ 0x5555_5555))?;
        let args: [&dyn Arg; 5] =
            [&source.address(), &seen.address(), &count, &room, &data.inverse()];
        // SAFETY: these are the kernel's parameters, and it stays within `room` bytes of each buffer.
        unsafe { kernel.launch(&harness.stream, grid, &args) }?;
        harness.stream.wait()?;
        let shared = harness.read(&seen, 0..u64::from(room) / 4)?;
        case.check(count, data, &shared)
            .with_context(|| format!("with {count} copies per thread"))?;
    }
    Ok(())
}

/// Each kernel of the benchmark must report a last word that is too large by one. The size ends
/// within a tile and a warp, and a small grid takes every pipeline round more than once.
fn planted_errors(gpus: &Gpus) -> Result<()> {
    const SIZE: u64 = 256 * size::KIB + 48;
    for method in
        Method::all().into_iter().filter(|method| method.waiver(gpus.device.arch).is_none())
    {
        let fixture =
            Streaming { grid: Grid::new(3, THREADS), ..Streaming::new(gpus, method, SIZE)? };
        fixture.prepare(7)?;
        fixture.harness.write(
            &fixture.data,
            SIZE - 4,
            &Pattern::ramp(7).word(SIZE / 4).to_le_bytes(),
        )?;
        let excess = fixture.queue().and_then(|()| fixture.excess(7, 1))?;
        ensure!(excess == 1, "the sum of {method:?} is off by {excess}, not by 1");
    }
    Ok(())
}
