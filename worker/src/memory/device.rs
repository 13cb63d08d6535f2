//! A buffer in GPU memory, filled and checked by the kernels of `ramp.cu`.

use anyhow::{Context as _, Result};
use bench_defs::ramp::{Mismatch, Ramp, Span};
use bench_defs::request::Memory;

use super::buffer::Buffer;
use crate::gpu::{self, Arg, CudaContext, DeviceMemory, Grid, Kernel, Module, Stream, cu};

/// `Span` in `ramp.cu`.
#[repr(C)]
struct KernelSpan {
    address: u64,
    len: u64,
    count: u64,
    stride: u64,
    word_bytes: u64,
    start: u64,
    keep: u64,
    flip: u64,
    slack: u64,
}

impl Arg for KernelSpan {}

pub struct GpuBuffer {
    address: u64,
    len: u64,
    memory: Memory,
    context: CudaContext,
    stream: Stream,
    fill: Kernel,
    check: Kernel,
    /// Where the check leaves the index of the first wrong word.
    verdict: DeviceMemory,
    /// The allocation, unless a library holds it.
    _owned: Option<DeviceMemory>,
}

impl GpuBuffer {
    pub fn allocate(context: CudaContext, len: u64) -> Result<Self> {
        let memory = DeviceMemory::new(context, len)?;
        // SAFETY: the buffer keeps the allocation.
        let buffer = unsafe { Self::over(context, memory.address(), len) }?;
        Ok(Self { _owned: Some(memory), ..buffer })
    }

    /// # Safety
    /// `len` bytes at `address` must stay allocated on the context's GPU for as long as this is used.
    pub unsafe fn over(context: CudaContext, address: u64, len: u64) -> Result<Self> {
        let module = Module::load(context, &kernels::catalogue::ramp())?;
        Ok(Self {
            address,
            len,
            memory: gpu::memory_at(context, address)?,
            context,
            stream: Stream::new(context)?,
            fill: module.kernel("fill")?,
            check: module.kernel("check")?,
            verdict: DeviceMemory::new(context, 8)?,
            _owned: None,
        })
    }

    fn run(&self, kernel: &Kernel, span: &Span) -> Result<()> {
        let Span { offset, len, count, stride, ramp } = *span;
        let Ramp { width, start, keep, flip, slack } = ramp;
        let word_bytes = width.bytes();
        let address = self.at(offset, span.extent())?;
        let span = KernelSpan { address, len, count, stride, word_bytes, start, keep, flip, slack };
        let words = count.saturating_mul(len.div_ceil(word_bytes));
        let blocks = (words / 256 + 1).min(u64::from(self.context.device.multiprocessors) * 8);
        let grid = Grid::new(blocks as u32, 256);
        // SAFETY: both kernels have these parameters, the span is inside the buffer, and the wait follows.
        unsafe { kernel.launch(&self.stream, grid, &[&span, &self.verdict.address()]) }?;
        self.stream.wait()
    }
}

// SAFETY: it owns the memory, or the caller of `over` has vouched for it.
unsafe impl Buffer for GpuBuffer {
    fn address(&self) -> u64 {
        self.address
    }

    fn bytes(&self) -> u64 {
        self.len
    }

    fn memory(&self) -> Memory {
        self.memory
    }

    fn fill(&mut self, span: &Span) -> Result<()> {
        self.run(&self.fill, span)
    }

    fn check(&mut self, span: &Span) -> Result<Option<Mismatch>> {
        let mut first_wrong = u64::MAX.to_le_bytes();
        self.verdict.write(0, &first_wrong)?;
        self.run(&self.check, span)?;
        self.verdict.read(0, &mut first_wrong)?;
        let word_bytes = span.ramp.width.bytes();
        // With no wrong word the CPU checks the first, which holds the kernels to the model.
        let wrong = Some(u64::from_le_bytes(first_wrong)).filter(|&index| index != u64::MAX);
        let index = wrong.unwrap_or(0);
        let per_block = span.len.div_ceil(word_bytes).max(1);
        let word = span.block(index / per_block).part(index % per_block * word_bytes, word_bytes);
        let mismatch = word.check(&self.read(word.offset, word.len)?).err();
        let late =
            || format!("the word at offset {} was wrong, and right a moment later", word.offset);
        wrong.map_or(Ok(mismatch), |_| mismatch.with_context(late).map(Some))
    }

    fn write(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        let to = self.at(offset, bytes.len() as u64)?;
        self.context.make_current()?;
        // SAFETY: both ranges are live. The copy returns once it is staged, hence the wait.
        unsafe { cu!(cuMemcpyHtoD_v2(to, bytes.as_ptr().cast(), bytes.len())) }?;
        Ok(self.context.synchronize()?)
    }

    fn read(&mut self, offset: u64, len: u64) -> Result<Vec<u8>> {
        let from = self.at(offset, len)?;
        let mut bytes = vec![0u8; len as usize];
        self.context.make_current()?;
        // SAFETY: both ranges are live, and the copy is over when the call returns.
        unsafe { cu!(cuMemcpyDtoH_v2(bytes.as_mut_ptr().cast(), from, bytes.len())) }?;
        Ok(bytes)
    }
}
