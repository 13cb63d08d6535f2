//! A buffer with no window, for a run that has only messages and collectives.

use anyhow::Result;
use bench_defs::Capability;
use memmap2::MmapRaw;

use crate::comm::Comm;
use crate::memory::{Buffer, GpuBuffer, HostBuffer};
use crate::transport::api::{KnownPath, Transport};

pub struct Plain {
    buffer: Box<dyn Buffer>,
    _pages: Option<MmapRaw>,
}

impl Plain {
    /// On `gpu`, or else on `bytes` of host memory.
    pub fn boxed(bytes: u64, gpu: Option<GpuBuffer>) -> Result<Box<dyn Transport>> {
        if let Some(buffer) = gpu {
            return Ok(Box::new(Self { buffer: Box::new(buffer), _pages: None }));
        }
        let pages = MmapRaw::from(memmap2::MmapMut::map_anon(bytes as usize)?);
        // SAFETY: the pages are kept for as long as the buffer.
        let buffer = Box::new(unsafe { HostBuffer::new(pages.as_mut_ptr(), bytes) });
        Ok(Box::new(Self { buffer, _pages: Some(pages) }))
    }
}

impl Transport for Plain {
    fn buffer(&mut self) -> &mut dyn Buffer {
        self.buffer.as_mut()
    }

    fn connect(&mut self, _: u32) -> Result<()> {
        Ok(())
    }

    fn path(&self, _: Capability) -> KnownPath {
        KnownPath::default()
    }

    fn close(self: Box<Self>, _: &Comm) {}
}
