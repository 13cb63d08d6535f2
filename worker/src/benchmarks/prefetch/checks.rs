//! `check prefetch`.

use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use bench_defs::local::prefetch::{
    FILLING, Location, ROUNDING_CASES, admit, check_rounding, check_squares,
};

use super::managed::{self, last_prefetch, page_bytes, prefetch};
use crate::benchmark::Check;
use crate::gpu::sys::CUresult::{self, CUDA_ERROR_INVALID_DEVICE, CUDA_ERROR_INVALID_VALUE};
use crate::gpu::{CudaContext, CudaError, Stream};
use crate::local::allocation::Allocation;
use crate::local::gpus::Gpus;
use crate::local::harness::GpuHarness;

type OnHarness = Box<dyn FnOnce(&GpuHarness) -> Result<()>>;

const BUSY: Duration = Duration::from_millis(100);

pub fn all(gpus: &Gpus) -> Vec<Check> {
    let mut checks = Vec::new();
    for device in std::iter::once(gpus.device).chain(gpus.unclaimed.iter().copied()) {
        let (ordinal, gpu) = (device.gpu.ordinal, Location::Gpu(device.gpu.ordinal));
        let mut add = |name: String, work: OnHarness| {
            let check = Check::new(format!("{gpu}/{name}"), move |session| {
                work(session.gpus()?.harness_on(ordinal)?)
            });
            checks.push(check.unless(managed::card(device).waiver(gpu)));
        };
        add("data".into(), Box::new(move |harness| data(harness, gpu)));
        let streams: [(_, fn(CudaContext) -> _); 3] = [
            ("null", |context| Ok(Stream::null(context))),
            ("per-thread", |context| Ok(Stream::per_thread(context))),
            ("created", Stream::new),
        ];
        for (name, stream) in streams {
            add(
                format!("asynchrony/{name}-stream"),
                Box::new(move |harness| asynchrony(harness, gpu, &stream(harness.context)?)),
            );
        }
        for (offset, length) in ROUNDING_CASES {
            let [from, pages] = [offset, length].map(|quarters| quarters as f64 / 4.0);
            add(
                format!("rounding/offset-{from}-length-{pages}"),
                Box::new(move |harness| rounding(harness, gpu, offset, length)),
            );
        }
        for (towards, to) in [("gpu", gpu), ("host", Location::Host)] {
            for bad in [Bad::NullPointer, Bad::DeviceMemory, Bad::ZeroLength, Bad::PastTheEnd] {
                add(
                    format!("errors/{bad}-to-{towards}"),
                    Box::new(move |harness| bad_range(harness, bad, to)),
                );
            }
        }
        let beyond = Location::Gpu(gpus.visible.len() as u32);
        add(
            "errors/bad-device".into(),
            Box::new(move |harness| {
                let page = pages(harness, 1)?;
                refused(
                    prefetch(page.address(), page.bytes(), beyond, &harness.stream),
                    CUDA_ERROR_INVALID_DEVICE,
                )
            }),
        );
    }
    checks
}

fn pages(harness: &GpuHarness, count: u64) -> Result<Allocation> {
    let (card, bytes) = (Location::Gpu(harness.context.device.gpu.ordinal), count * page_bytes());
    admit(card, &[bytes], harness.context.free_bytes()?).map_err(|why| anyhow!(why))?;
    Allocation::managed(harness.context, bytes)
}

fn data(harness: &GpuHarness, gpu: Location) -> Result<()> {
    let (mut page, mut squares, bytes) = (pages(harness, 1)?, pages(harness, 1)?, page_bytes());
    page.words(bytes)?.fill(FILLING);
    squares.words(bytes)?.fill(0);
    let (square, count) = (harness.buffers.kernel("square")?, bytes / 4);
    prefetch(page.address(), bytes, gpu, &harness.stream)?;
    // SAFETY: these are the kernel's parameters, and each buffer holds `count` words.
    unsafe {
        square.launch(
            &harness.stream,
            harness.grid(count),
            &[&squares.address(), &page.address(), &count],
        )
    }?;
    harness.stream.wait()?;
    // Reading them with the CPU would bring the pages back before the prefetch does.
    check_squares(&harness.read(&page, 0..count)?, &harness.read(&squares, 0..count)?)
        .context("on the GPU")?;
    prefetch(page.address(), bytes, Location::Host, &harness.stream)?;
    prefetch(squares.address(), bytes, Location::Host, &harness.stream)?;
    harness.stream.wait()?;
    check_squares(page.words(bytes)?, squares.words(bytes)?).context("back on the host")
}

fn asynchrony(harness: &GpuHarness, gpu: Location, stream: &Stream) -> Result<()> {
    let mut page = pages(harness, 1)?;
    page.words(page_bytes())?.fill(FILLING);
    harness.timer.hold(stream, BUSY)?;
    let was_idle =
        prefetch(page.address(), page.bytes(), gpu, stream).and_then(|()| stream.is_idle());
    stream.wait()?;
    ensure!(!was_idle?, "the call returned only after the {BUSY:?} kernel before it had ended");
    Ok(())
}

fn rounding(
    harness: &GpuHarness,
    gpu: Location,
    offset_quarters: u64,
    length_quarters: u64,
) -> Result<()> {
    let (buffer, page) = (pages(harness, 3)?, page_bytes());
    ensure!(buffer.address().is_multiple_of(page), "the allocation does not start on a page");
    let (offset, length) = (offset_quarters * page / 4, length_quarters * page / 4);
    prefetch(buffer.address() + offset, length, gpu, &harness.stream)?;
    harness.stream.wait()?;
    check_rounding(page, offset..offset + length, gpu, |range| {
        last_prefetch(buffer.address() + range.start..buffer.address() + range.end)
            .map_err(|error| error.to_string())
    })
    .map_err(|why| anyhow!(why))
}

#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "kebab-case")]
enum Bad {
    NullPointer,
    DeviceMemory,
    ZeroLength,
    PastTheEnd,
}

fn bad_range(harness: &GpuHarness, bad: Bad, to: Location) -> Result<()> {
    let (managed, plain) = (pages(harness, 1)?, Allocation::device(harness.context, page_bytes())?);
    let (address, bytes) = match bad {
        Bad::NullPointer => (0, managed.bytes()),
        Bad::DeviceMemory => (plain.address(), plain.bytes()),
        Bad::ZeroLength => (managed.address(), 0),
        Bad::PastTheEnd => (managed.address(), 2 * managed.bytes()),
    };
    let outcome = prefetch(address, bytes, to, &harness.stream);
    harness.stream.wait()?;
    refused(outcome, CUDA_ERROR_INVALID_VALUE)
}

fn refused(outcome: Result<(), CudaError>, expected: CUresult) -> Result<()> {
    match outcome {
        Err(error) if error.is(expected) => Ok(()),
        Err(error) => bail!("expected {expected:?}, but got {error}"),
        Ok(()) => bail!("expected {expected:?}, but the call succeeded"),
    }
}
