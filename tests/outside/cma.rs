//! A worker with a transport of its own: the kernel copies between two processes. It has no atomics.

use linkgauge_worker::defs::request::Memory;
use linkgauge_worker::{
    Capability, HostBuffer, HostRma, HostTransport, KnownPath, Path, Provider, Registry, Result,
    Session, Skip, Transport, TransportSpec,
};

fn main() {
    linkgauge_worker::main(Registry::builtin().with_transport(CmaProvider))
}

struct CmaProvider;

impl Provider for CmaProvider {
    fn spec(&self) -> TransportSpec {
        TransportSpec { one_host: true, ..TransportSpec::new("cma", "cross-memory attach") }
    }

    fn open(
        &self,
        session: &mut Session,
        bytes: u64,
        _: Memory,
    ) -> Result<Box<dyn Transport>, Skip> {
        let start = vec![0u8; bytes as usize].leak().as_mut_ptr();
        let buffers = session.world.share(&(std::process::id(), start as u64));
        // SAFETY: every PE has `bytes`, which it never frees.
        Ok(unsafe {
            HostTransport::boxed(
                Cma { buffers, target: 0 },
                Box::new(HostBuffer::new(start, bytes)),
            )
        })
    }
}

struct Cma {
    /// Each PE's process, and the address of its buffer there.
    buffers: Vec<(u32, u64)>,
    target: usize,
}

impl Cma {
    /// # Safety
    /// As for [`HostRma::put`].
    unsafe fn copy(&self, write: bool, here: *mut u8, offset: u64, len: u64) -> Result<()> {
        let (pid, start) = self.buffers[self.target];
        let call = if write { libc::process_vm_writev } else { libc::process_vm_readv };
        let local = libc::iovec { iov_base: here.cast(), iov_len: len as usize };
        let remote = libc::iovec { iov_base: (start + offset) as _, ..local };
        // SAFETY: the caller vouches for both ranges.
        let copied = unsafe { call(pid as _, &local, 1, &remote, 1, 0) };
        if copied == len as isize { Ok(()) } else { Err(std::io::Error::last_os_error().into()) }
    }
}

impl HostRma for Cma {
    const IMMEDIATE: bool = true;

    fn connect(&mut self, peer: u32) -> Result<()> {
        self.target = peer as usize;
        Ok(())
    }

    fn path(&self, _: Capability) -> KnownPath {
        KnownPath::new(Path::SharedMemory, "the kernel's copy")
    }

    unsafe fn put(&mut self, from: *const u8, offset: u64, len: u64) -> Result<()> {
        // SAFETY: the contract is the same.
        unsafe { self.copy(true, from.cast_mut(), offset, len) }
    }

    unsafe fn get(&mut self, to: *mut u8, offset: u64, len: u64) -> Result<()> {
        // SAFETY: the contract is the same.
        unsafe { self.copy(false, to, offset, len) }
    }

    fn complete(&mut self) -> Result<()> {
        Ok(())
    }
}
