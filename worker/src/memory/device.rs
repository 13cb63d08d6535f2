//! A buffer in GPU memory, filled and checked by the kernels of `ramp.cu`.

use anyhow::{Context as _, Result};
use bench_defs::ramp::{Mismatch, Span};

use super::Buffer;
use crate::gpu::{Arg, Context, DeviceMemory, Grid, Kernel, Module, Stream, cu};

/// `Span` in `ramp.cu`.
#[repr(C)]
struct KernelSpan {
    address: u64,
    len: u64,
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
    context: Context,
    stream: Stream,
    fill: Kernel,
    check: Kernel,
    /// Where the check leaves the index of the first wrong word.
    verdict: DeviceMemory,
    /// The allocation, unless a library holds it.
    _owned: Option<DeviceMemory>,
}

impl GpuBuffer {
    pub fn allocate(context: Context, len: u64) -> Result<Self> {
        let memory = DeviceMemory::new(context, len)?;
        // SAFETY: the buffer keeps the allocation.
        let buffer = unsafe { Self::over(context, memory.address, len) }?;
        Ok(Self { _owned: Some(memory), ..buffer })
    }

    /// # Safety
    /// `len` bytes at `address` must stay allocated on the context's GPU for as long as this is used.
    pub unsafe fn over(context: Context, address: u64, len: u64) -> Result<Self> {
        let module = Module::load(context, &kernels::catalogue::ramp())?;
        let (fill, check) = (module.kernel("fill")?, module.kernel("check")?);
        let (stream, verdict) = (Stream::new(context)?, DeviceMemory::new(context, 8)?);
        Ok(Self { address, len, context, stream, fill, check, verdict, _owned: None })
    }

    fn at(&self, offset: u64, len: u64) -> u64 {
        assert!(
            offset + len <= self.len,
            "{len} bytes at {offset} are outside a buffer of {}",
            self.len
        );
        self.address + offset
    }

    fn run(&self, kernel: &Kernel, span: &Span) -> Result<()> {
        let Span { offset, len, count: 1, ramp, .. } = *span else {
            anyhow::bail!("the kernels fill and check one block at a time");
        };
        let word_bytes = ramp.width.bytes();
        let (start, keep, flip, slack) = (ramp.start, ramp.keep, ramp.flip, ramp.slack);
        let span =
            KernelSpan { address: self.at(offset, len), len, word_bytes, start, keep, flip, slack };
        let blocks =
            (len / word_bytes / 256 + 1).min(u64::from(self.context.device.multiprocessors) * 8);
        // SAFETY: both kernels have these parameters, the span is inside the buffer, and the wait follows.
        unsafe {
            kernel.launch(
                &self.stream,
                Grid::new(blocks as u32, 256),
                &[&span, &self.verdict.address],
            )
        }?;
        self.stream.wait()
    }
}

impl Buffer for GpuBuffer {
    fn address(&self) -> u64 {
        self.address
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
        let word = span.part(wrong.unwrap_or(0) * word_bytes, word_bytes);
        let mismatch = word.check(&self.read(word.offset, word.len)?).err();
        let late =
            || format!("the word at offset {} was wrong, and right a moment later", word.offset);
        wrong.map_or(Ok(mismatch), |_| mismatch.with_context(late).map(Some))
    }

    fn read(&mut self, offset: u64, len: u64) -> Result<Vec<u8>> {
        let mut bytes = vec![0u8; len as usize];
        self.context.make_current()?;
        // SAFETY: both ranges are live, and the copy is over when the call returns.
        unsafe {
            cu!(cuMemcpyDtoH_v2(bytes.as_mut_ptr().cast(), self.at(offset, len), bytes.len()))
        }?;
        Ok(bytes)
    }
}
