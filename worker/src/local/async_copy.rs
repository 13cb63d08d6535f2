//! `async-copy`: copies from global to shared memory, as a benchmark and as checks.

use anyhow::{Context as _, Result, ensure};
use bench_defs::local::async_copy::{Case, Method, THREADS, ramp_sum};
use bench_defs::local::pattern::{self, Pattern};
use bench_defs::{Benchmark, size};
use kernels::catalogue::{ASYNC_CHECK, ASYNC_STREAM};
use results::Point;

use super::buffer::Buffer;
use super::pe::Pe;
use super::rig::Rig;
use super::task::{Check, Task};
use crate::engine::{Batch, Timing, Trial, Work};
use crate::gpu::sys::CUdevice_attribute::*;
use crate::gpu::{Arg, DeviceMemory, Grid, Kernel, Module};

/// Data must be this many times the L2 cache for the figure to be that of the GPU's memory.
const TIMES_THE_CACHE: u64 = 4;

pub fn plan(pe: &Pe) -> Vec<Task> {
    // The widest copy is 16 bytes.
    let whole = |size: u64| size.max(16) / 16 * 16;
    let mut sizes: Vec<u64> =
        pe.request.sizes(Benchmark::AsyncCopy).into_iter().map(whole).collect();
    sizes.dedup();
    let task = |method: Method, size| {
        let (op, variant, _) = method.names();
        let mut point = pe.point(Benchmark::AsyncCopy, op, size);
        point.key.variant = Some(variant);
        match method.waiver(pe.device.arch) {
            Some(reason) => Task::waived(point, reason),
            None => Task::new(point, move |pe, point| measure(pe, point, method)),
        }
    };
    Method::all()
        .into_iter()
        .flat_map(|method| sizes.iter().map(move |&size| task(method, size)))
        .collect()
}

fn measure(pe: &Pe, mut point: Point, method: Method) -> Result<Point> {
    let size = point.key.size_bytes;
    let mut trial = Streaming::new(pe, method, size)?;
    (point.settings.ctas, point.settings.threads_per_cta) =
        (Some(trial.grid.blocks), Some(THREADS));
    let cache = pe.device.attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?.into();
    if size < TIMES_THE_CACHE * cache {
        point
            .warnings
            .push(format!("much of the data comes from the {} L2 cache", size::approximate(cache)));
    }
    pe.measure(point, &mut trial, Work::bandwidth(size))
}

struct Streaming<'a> {
    pe: &'a Pe,
    rig: &'a Rig,
    kernel: Kernel,
    grid: Grid,
    data: Buffer,
    /// The sum of every word that every round found in shared memory.
    total: DeviceMemory,
}

impl<'a> Streaming<'a> {
    fn new(pe: &'a Pe, method: Method, size: u64) -> Result<Self> {
        let rig = pe.rig()?;
        let kernel = Module::load(rig.context, &ASYNC_STREAM)?.kernel(&method.names().2)?;
        let grid = Grid::new(kernel.resident_blocks(THREADS, 0)?, THREADS);
        let (data, total) =
            (Buffer::device(rig.context, size)?, DeviceMemory::new(rig.context, 8)?);
        Ok(Self { pe, rig, kernel, grid, data, total })
    }

    fn prepare(&self, seed: u32) -> Result<()> {
        self.total.write(0, &[0; 8])?;
        self.rig.fill(&self.data, self.data.bytes, Pattern::ramp(seed))?;
        // Otherwise the first round would pay for writing the end of the fill out of the cache.
        self.rig.touch(&self.data, self.data.bytes)?;
        self.rig.stream.wait()
    }

    fn queue(&self) -> Result<()> {
        let args: [&dyn Arg; 3] = [&self.data.address, &self.data.bytes, &self.total.address];
        // SAFETY: these are the kernel's parameters, and the buffers wait for it when they are freed.
        unsafe { self.kernel.launch(&self.rig.stream, self.grid, &args) }
    }

    /// By how much the sum exceeds that of `rounds` rounds over the data of `seed`.
    fn excess(&self, seed: u32, rounds: u64) -> Result<i64> {
        let mut total = [0; 8];
        self.rig.stream.wait()?;
        self.total.read(0, &mut total)?;
        let expected = ramp_sum(seed, self.data.bytes / 4).wrapping_mul(rounds);
        Ok(u64::from_ne_bytes(total).wrapping_sub(expected) as i64)
    }
}

impl Trial for Streaming<'_> {
    fn reset(&mut self, batch: &Batch) -> Result<()> {
        self.prepare(self.pe.seed(batch))
    }

    fn run(&mut self, batch: &Batch) -> Result<Timing> {
        self.rig.time_queued(&self.rig.stream, batch, 1, |_| self.queue())
    }

    fn verify(&mut self, batch: &Batch) -> Result<()> {
        let excess = self.excess(self.pe.seed(batch), batch.rounds)?;
        ensure!(excess == 0, "the sum of the words that reached shared memory is off by {excess}");
        Ok(())
    }
}

pub fn checks(pe: &Pe) -> Vec<Check> {
    let case = |case: Case| {
        let name = format!("{}-byte/{}-thread", case.element_bytes, case.threads);
        let remark = (case.element_bytes < 4).then_some(
            "under 4 bytes there is no asynchronous instruction, so the copies are plain",
        );
        Check::new(name, move |pe| exchange(pe, case))
            .remarking(remark)
            .unless(Case::waiver(pe.device.arch))
    };
    let own = Check::new("checksum-finds-planted-errors", planted_errors);
    Case::all().map(case).chain([own]).collect()
}

fn exchange(pe: &Pe, case: Case) -> Result<()> {
    let rig = pe.rig()?;
    let kernel = Module::load(rig.context, &ASYNC_CHECK)?
        .kernel(&format!("exchange_{}", case.element_bytes))?;
    let shared_bytes =
        pe.device.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
    kernel.allow_shared(shared_bytes)?;
    let (grid, room) = (
        Grid { blocks: 1, threads: case.threads, shared_bytes },
        shared_bytes - Case::BARRIER_BYTES,
    );
    let (source, seen) =
        (Buffer::device(rig.context, room.into())?, Buffer::device(rig.context, room.into())?);
    for count in case.counts(room) {
        let seed = pattern::seed(pe.rank, count.into());
        let data = Pattern::ramp(seed);
        rig.fill(&source, room.into(), data)?;
        // Neither the data nor the poison, so that whatever the kernel fails to report shows.
        rig.fill(&seen, room.into(), Pattern::ramp(seed ^ 0x5555_5555))?;
        let args: [&dyn Arg; 5] = [&source.address, &seen.address, &count, &room, &data.inverse()];
        // SAFETY: these are the kernel's parameters, and it stays within `room` bytes of each buffer.
        unsafe { kernel.launch(&rig.stream, grid, &args) }?;
        rig.stream.wait()?;
        let shared = rig.read(&seen, 0..u64::from(room) / 4)?;
        case.check(count, data, &shared)
            .with_context(|| format!("with {count} copies per thread"))?;
    }
    Ok(())
}

/// Each kernel of the benchmark must report a last word that is too large by one. The size ends
/// within a tile and a warp, and a small grid takes every pipeline round more than once.
fn planted_errors(pe: &Pe) -> Result<()> {
    const SIZE: u64 = 256 * size::KIB + 48;
    for method in Method::all().into_iter().filter(|method| method.waiver(pe.device.arch).is_none())
    {
        let trial = Streaming { grid: Grid::new(3, THREADS), ..Streaming::new(pe, method, SIZE)? };
        trial.prepare(7)?;
        trial.rig.write(&trial.data, SIZE - 4, &Pattern::ramp(7).word(SIZE / 4).to_le_bytes())?;
        let excess = trial.queue().and_then(|()| trial.excess(7, 1))?;
        ensure!(excess == 1, "the sum of {method:?} is off by {excess}, not by 1");
    }
    Ok(())
}
