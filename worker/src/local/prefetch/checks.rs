//! `check prefetch`.

use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use bench_defs::local::prefetch::{
    FILLING, Place, ROUNDING_CASES, admit, check_rounding, check_squares,
};

use super::managed::{self, last_prefetch, page_bytes, prefetch};
use crate::gpu::sys::CUresult::{self, CUDA_ERROR_INVALID_DEVICE, CUDA_ERROR_INVALID_VALUE};
use crate::gpu::{Context, CudaError, Stream};
use crate::local::buffer::Buffer;
use crate::local::pe::Pe;
use crate::local::rig::Rig;
use crate::local::task::Check;

type OnRig = Box<dyn FnOnce(&Rig) -> Result<()>>;

const BUSY: Duration = Duration::from_millis(100);

pub fn all(pe: &Pe) -> Vec<Check> {
    let mut checks = Vec::new();
    for device in std::iter::once(pe.device).chain(pe.unclaimed.iter().copied()) {
        let (ordinal, gpu) = (device.gpu.ordinal, Place::Gpu(device.gpu.ordinal));
        let mut add = |name: String, work: OnRig| {
            let check = Check::new(format!("{gpu}/{name}"), move |pe| work(pe.rig_on(ordinal)?));
            checks.push(check.unless(managed::card(device).waiver(gpu)));
        };
        add("data".into(), Box::new(move |rig| data(rig, gpu)));
        let streams: [(_, fn(Context) -> _); 3] = [
            ("null", |context| Ok(Stream::null(context))),
            ("per-thread", |context| Ok(Stream::per_thread(context))),
            ("created", Stream::new),
        ];
        for (name, stream) in streams {
            add(
                format!("asynchrony/{name}-stream"),
                Box::new(move |rig| asynchrony(rig, gpu, &stream(rig.context)?)),
            );
        }
        for (offset, length) in ROUNDING_CASES {
            let [from, pages] = [offset, length].map(|quarters| quarters as f64 / 4.0);
            add(
                format!("rounding/offset-{from}-length-{pages}"),
                Box::new(move |rig| rounding(rig, gpu, offset, length)),
            );
        }
        for (towards, to) in [("gpu", gpu), ("host", Place::Host)] {
            for bad in [Bad::NullPointer, Bad::DeviceMemory, Bad::ZeroLength, Bad::PastTheEnd] {
                add(
                    format!("errors/{bad}-to-{towards}"),
                    Box::new(move |rig| bad_range(rig, bad, to)),
                );
            }
        }
        let beyond = Place::Gpu(pe.visible.len() as u32);
        add(
            "errors/bad-device".into(),
            Box::new(move |rig| {
                let page = pages(rig, 1)?;
                refused(
                    prefetch(page.address, page.bytes, beyond, &rig.stream),
                    CUDA_ERROR_INVALID_DEVICE,
                )
            }),
        );
    }
    checks
}

fn pages(rig: &Rig, count: u64) -> Result<Buffer> {
    let (card, bytes) = (Place::Gpu(rig.context.device.gpu.ordinal), count * page_bytes());
    admit(card, &[bytes], rig.context.free_bytes()?).map_err(|why| anyhow!(why))?;
    Buffer::managed(rig.context, bytes)
}

fn data(rig: &Rig, gpu: Place) -> Result<()> {
    let (mut page, mut squares, bytes) = (pages(rig, 1)?, pages(rig, 1)?, page_bytes());
    page.words(bytes)?.fill(FILLING);
    squares.words(bytes)?.fill(0);
    let (square, count) = (rig.buffers.kernel("square")?, bytes / 4);
    prefetch(page.address, bytes, gpu, &rig.stream)?;
    // SAFETY: these are the kernel's parameters, and each buffer holds `count` words.
    unsafe {
        square.launch(&rig.stream, rig.grid(count), &[&squares.address, &page.address, &count])
    }?;
    rig.stream.wait()?;
    // Reading them with the CPU would bring the pages back before the prefetch does.
    check_squares(&rig.read(&page, 0..count)?, &rig.read(&squares, 0..count)?)
        .context("on the GPU")?;
    prefetch(page.address, bytes, Place::Host, &rig.stream)?;
    prefetch(squares.address, bytes, Place::Host, &rig.stream)?;
    rig.stream.wait()?;
    check_squares(page.words(bytes)?, squares.words(bytes)?).context("back on the host")
}

fn asynchrony(rig: &Rig, gpu: Place, stream: &Stream) -> Result<()> {
    let mut page = pages(rig, 1)?;
    page.words(page_bytes())?.fill(FILLING);
    rig.timer.hold(stream, BUSY)?;
    let was_idle = prefetch(page.address, page.bytes, gpu, stream).and_then(|()| stream.is_idle());
    stream.wait()?;
    ensure!(!was_idle?, "the call returned only after the {BUSY:?} kernel before it had ended");
    Ok(())
}

fn rounding(rig: &Rig, gpu: Place, offset_quarters: u64, length_quarters: u64) -> Result<()> {
    let (buffer, page) = (pages(rig, 3)?, page_bytes());
    ensure!(buffer.address.is_multiple_of(page), "the allocation does not start on a page");
    let (offset, length) = (offset_quarters * page / 4, length_quarters * page / 4);
    prefetch(buffer.address + offset, length, gpu, &rig.stream)?;
    rig.stream.wait()?;
    check_rounding(page, offset..offset + length, gpu, |range| {
        last_prefetch(buffer.address + range.start..buffer.address + range.end)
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

fn bad_range(rig: &Rig, bad: Bad, to: Place) -> Result<()> {
    let (managed, plain) = (pages(rig, 1)?, Buffer::device(rig.context, page_bytes())?);
    let (address, bytes) = match bad {
        Bad::NullPointer => (0, managed.bytes),
        Bad::DeviceMemory => (plain.address, plain.bytes),
        Bad::ZeroLength => (managed.address, 0),
        Bad::PastTheEnd => (managed.address, 2 * managed.bytes),
    };
    let outcome = prefetch(address, bytes, to, &rig.stream);
    rig.stream.wait()?;
    refused(outcome, CUDA_ERROR_INVALID_VALUE)
}

fn refused(outcome: Result<(), CudaError>, expected: CUresult) -> Result<()> {
    match outcome {
        Err(error) if error.is(expected) => Ok(()),
        Err(error) => bail!("expected {expected:?}, but got {error}"),
        Ok(()) => bail!("expected {expected:?}, but the call succeeded"),
    }
}
