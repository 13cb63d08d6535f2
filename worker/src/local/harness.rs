//! One GPU, set up to fill, time and verify.

use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, bail};
use bench_defs::local::Rounds;
use bench_defs::local::pattern::{Mismatch, Pattern};
use bench_defs::local::region::Region;

use super::allocation::Allocation;
use crate::engine::{Batch, Pass, Timing, clock};
use crate::gpu::{Arg, CudaContext, DeviceMemory, Grid, Kernel, Module, Stream, Timer, cu};
use crate::heartbeat;

impl Arg for Pattern {}
impl Arg for Region {}

/// The rounds that wait behind one gate. Many more would fill the driver's queue.
const ROUNDS_PER_GATE: usize = 64;
/// The rounds of an audit: enough to cross from one gate to the next.
pub const AUDIT_ROUNDS: Option<u64> = Some(ROUNDS_PER_GATE as u64 + 3);

pub struct GpuHarness {
    pub context: CudaContext,
    pub stream: Stream,
    pub timer: Timer,
    /// The kernels of `buffers.cu`.
    pub buffers: Rc<Module>,
    fill: Kernel,
    verify: Kernel,
    touch: Kernel,
    verdict: DeviceMemory,
}

impl GpuHarness {
    /// The transport must have been closed.
    pub fn new(context: CudaContext) -> Result<Self> {
        context.restore_settings()?;
        let buffers = Module::load(context, &kernels::catalogue::BUFFERS)?;
        Ok(Self {
            context,
            stream: Stream::new(context)?,
            timer: Timer::new(context)?,
            fill: buffers.kernel("fill")?,
            verify: buffers.kernel("verify")?,
            touch: buffers.kernel("touch")?,
            buffers,
            verdict: DeviceMemory::new(context, 16)?,
        })
    }

    /// A thread for each of `items`, up to what fills the GPU.
    pub fn grid(&self, items: u64) -> Grid {
        let most = u64::from(self.context.device.multiprocessors) * 8;
        Grid::new(items.div_ceil(256).clamp(1, most) as u32, 256)
    }

    /// Writes `pattern` to the first `bytes`, and waits.
    pub fn fill(&self, buffer: &Allocation, bytes: u64, pattern: Pattern) -> Result<()> {
        let (words, count) = (buffer.at(0, bytes)?, bytes / 4);
        // SAFETY: these are the kernel's parameters, and the range is inside the buffer.
        unsafe { self.fill.launch(&self.stream, self.grid(count), &[&words, &count, &pattern]) }?;
        self.stream.wait()
    }

    /// Queues a read of the first `bytes`.
    pub fn touch(&self, buffer: &Allocation, bytes: u64) -> Result<()> {
        let (data, count) = (buffer.at(0, bytes)?, bytes / 16);
        // SAFETY: these are the kernel's parameters, and the range is inside the buffer.
        unsafe { self.touch.launch(&self.stream, self.grid(count), &[&data, &count, &0u64]) }
    }

    /// [`Region::check`] on the GPU. Only the words around the first wrong one come to the CPU.
    pub fn verify(&self, buffer: &Allocation, region: Region, pattern: Pattern) -> Result<()> {
        let (words, count) = (buffer.at(0, region.buffer_bytes())?, region.buffer_bytes() / 4);
        let mut verdict = [0, u64::MAX].map(u64::to_ne_bytes);
        self.verdict.write(0, verdict.as_flattened())?;
        let args: [&dyn Arg; 5] = [&words, &count, &pattern, &region, &self.verdict.address()];
        // SAFETY: these are the kernel's parameters, and the range is inside the buffer.
        unsafe { self.verify.launch(&self.stream, self.grid(count), &args) }?;
        self.stream.wait()?;
        self.verdict.read(0, verdict.as_flattened_mut())?;
        let [wrong, first] = verdict.map(u64::from_ne_bytes);
        if wrong == 0 {
            return Ok(());
        }
        let excerpt = self.read(buffer, first..count.min(first + 4096))?;
        let shown = region.check(pattern, first, &excerpt).err().unwrap_or_default();
        bail!(Mismatch { count: wrong, ..shown })
    }

    /// Copies a range of words out.
    pub fn read(&self, buffer: &Allocation, range: Range<u64>) -> Result<Vec<u32>> {
        let mut words = vec![0; (range.end - range.start) as usize];
        let bytes = size_of_val(&words[..]);
        let from = buffer.at(range.start * 4, bytes as u64)?;
        self.context.make_current()?;
        // SAFETY: both ranges are live, and the copy is over once the GPU is idle.
        unsafe { cu!(cuMemcpy(words.as_mut_ptr() as u64, from, bytes)) }?;
        self.context.synchronize()?;
        Ok(words)
    }

    /// Copies `data` in, and waits.
    pub fn write(&self, buffer: &Allocation, offset: u64, data: &[u8]) -> Result<()> {
        let to = buffer.at(offset, data.len() as u64)?;
        self.context.make_current()?;
        // SAFETY: both ranges are live, and the copy is over once the GPU is idle.
        unsafe { cu!(cuMemcpy(to, data.as_ptr() as u64, data.len())) }?;
        Ok(self.context.synchronize()?)
    }

    /// Times, on the GPU, the rounds that `queue` puts on `stream`. It is given each one's share of `units`.
    pub fn time_queued(
        &self,
        stream: &Stream,
        batch: &Batch,
        units: u64,
        mut queue: impl FnMut(Range<u64>) -> Result<()>,
    ) -> Result<Timing> {
        let mut parts = rounds(batch).parts(units).peekable();
        let mut total = Duration::ZERO;
        while parts.peek().is_some() {
            let some = || parts.by_ref().take(ROUNDS_PER_GATE).try_for_each(&mut queue);
            total += self.timer.time(stream, some)?;
            heartbeat::tick();
        }
        Ok(total.into())
    }
}

/// As [`GpuHarness::time_queued`] by the CPU's clock, which stops after `complete`. With `one_by_one`, that
/// follows every round.
pub fn time_on_cpu(
    batch: &Batch,
    units: u64,
    one_by_one: bool,
    mut issue: impl FnMut(Range<u64>) -> Result<()>,
    complete: impl Fn() -> Result<()>,
) -> Result<Timing> {
    let mut round = |part| {
        issue(part)?;
        heartbeat::tick();
        if one_by_one { complete() } else { Ok(()) }
    };
    let mut parts = rounds(batch).parts(units);
    if batch.pass == Pass::Singles {
        return clock::singly(parts, round);
    }
    clock::together(|| {
        parts.try_for_each(&mut round)?;
        if one_by_one { Ok(()) } else { complete() }
    })
}

fn rounds(batch: &Batch) -> Rounds {
    if batch.pass == Pass::Audit {
        Rounds::Tiled(batch.rounds)
    } else {
        Rounds::Repeated(batch.rounds)
    }
}

/// Who reads and writes a buffer.
#[derive(Clone, Copy)]
pub enum Accessor<'a> {
    Cpu,
    Gpu(&'a GpuHarness),
}

impl<'a> Accessor<'a> {
    pub fn harness(self) -> Option<&'a GpuHarness> {
        match self {
            Self::Cpu => None,
            Self::Gpu(harness) => Some(harness),
        }
    }

    pub fn fill(self, buffer: &mut Allocation, bytes: u64, pattern: Pattern) -> Result<()> {
        match self {
            Self::Cpu => buffer.words(bytes).map(|words| pattern.fill(words)),
            Self::Gpu(harness) => harness.fill(buffer, bytes, pattern),
        }
    }

    pub fn verify(self, buffer: &mut Allocation, region: Region, pattern: Pattern) -> Result<()> {
        match self {
            Self::Cpu => Ok(region.check(pattern, 0, buffer.words(region.buffer_bytes())?)?),
            Self::Gpu(harness) => harness.verify(buffer, region, pattern),
        }
    }
}
