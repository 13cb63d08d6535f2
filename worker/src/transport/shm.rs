//! CPU instructions on memory that both processes map.
//!
//! Each buffer is an anonymous file that its peers open through /proc, so that nothing is left in
//! /dev/shm however the job ends, and a container's small /dev/shm is no limit.

use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::Ordering::{Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64, fence};

use anyhow::{Context, Result, ensure};
use bench_defs::request::Memory;
use bench_defs::{Capability, Op, TransportSpec, Width};
use bincode::{Decode, Encode};
use memmap2::MmapRaw;
use results::Path;

use super::api::{KnownPath, Transport};
use super::host::{HostRma, HostTransport, Slot, Word};
use super::provider::Provider;
use super::room;
use crate::memory::HostBuffer;
use crate::session::Session;
use crate::setup::limits::Ulimit;
use crate::skip::Skip;

#[derive(Encode, Decode)]
struct Address {
    host: u32,
    path: String,
    /// Tells the buffer from whatever that path names in another process namespace.
    inode: u64,
}

struct Shm {
    host: u32,
    addresses: Vec<Address>,
    _own: (File, MmapRaw),
    _target: Option<MmapRaw>,
    /// The start of `_target`.
    target: *mut u8,
}

pub struct ShmProvider;

impl Provider for ShmProvider {
    fn spec(&self) -> TransportSpec {
        let summary = "CPU instructions on memory that both processes map";
        TransportSpec { one_host: true, ..TransportSpec::new("shm", summary) }
    }

    fn open(
        &self,
        session: &mut Session,
        bytes: u64,
        _: Memory,
    ) -> Result<Box<dyn Transport>, Skip> {
        let world = &session.world;
        world.agree(room::within(Ulimit::FileSize, bytes))?;
        let created = create(bytes).context("cannot make shared memory");
        let (file, inode, map) = world.agree(created.map_err(Skip::waived))?;
        world.agree(room::for_targets(session, bytes, 1))?;
        let host = session.here().host;
        let path = format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd());
        let addresses = world.share(&Address { host, path, inode });
        let start = map.as_mut_ptr();
        let shm =
            Shm { host, addresses, _own: (file, map), _target: None, target: std::ptr::null_mut() };
        // SAFETY: every PE has mapped `bytes`, and keeps them for as long as the transport lives.
        Ok(unsafe { HostTransport::boxed(shm, Box::new(HostBuffer::new(start, bytes))) })
    }
}

fn create(bytes: u64) -> Result<(File, u64, MmapRaw)> {
    // SAFETY: the name ends in NUL.
    let descriptor = unsafe { libc::memfd_create(c"linkgauge".as_ptr(), libc::MFD_CLOEXEC) };
    ensure!(descriptor >= 0, std::io::Error::last_os_error());
    // SAFETY: the descriptor is open, and nothing else owns it.
    let file = unsafe { File::from_raw_fd(descriptor) };
    file.set_len(bytes)?;
    let inode = file.metadata()?.ino();
    let map = MmapRaw::map_raw(&file)?;
    Ok((file, inode, map))
}

impl HostRma for Shm {
    const IMMEDIATE: bool = true;
    const HAS_ATOMICS: bool = true;

    fn connect(&mut self, peer: u32) -> Result<()> {
        let Address { host, path, inode } = &self.addresses[peer as usize];
        ensure!(*host == self.host, "shm cannot reach another host; use --transport mpi or ucx");
        let hidden =
            "the other PE's process is hidden, as in another container; use --transport mpi or ucx";
        ensure!(std::fs::metadata(path).context(hidden)?.ino() == *inode, hidden);
        // The last target goes first, so that only one takes address space.
        self.target = std::ptr::null_mut();
        self._target = None;
        let map =
            MmapRaw::map_raw(&File::options().read(true).write(true).open(path).context(hidden)?)?;
        self.target = map.as_mut_ptr();
        self._target = Some(map);
        Ok(())
    }

    fn path(&self, _: Capability) -> KnownPath {
        KnownPath::new(Path::SharedMemory, "CPU instructions on a shared mapping")
    }

    #[inline(always)]
    unsafe fn atomic<W: Word>(&mut self, op: Op, offset: u64, slot: *mut Slot<W>) -> Result<()> {
        // SAFETY: the caller vouches for the slot and for the word, which is aligned.
        let (slot, word) = unsafe { (&mut *slot, self.target.add(offset as usize)) };
        macro_rules! apply {
            ($atomic:ty) => {{
                // SAFETY: as above.
                let word = unsafe { <$atomic>::from_ptr(word.cast()) };
                let value = slot.value.into() as _;
                let compare = slot.compare.into() as _;
                u64::from(match op {
                    Op::Inc | Op::FetchInc | Op::Add | Op::FetchAdd => {
                        word.fetch_add(value, SeqCst)
                    }
                    Op::And | Op::FetchAnd => word.fetch_and(value, SeqCst),
                    Op::Or | Op::FetchOr => word.fetch_or(value, SeqCst),
                    Op::Xor | Op::FetchXor => word.fetch_xor(value, SeqCst),
                    Op::Set | Op::Swap => word.swap(value, SeqCst),
                    Op::CompareSwap => word
                        .compare_exchange(compare, value, SeqCst, SeqCst)
                        .unwrap_or_else(|old| old),
                })
            }};
        }
        let old = if W::WIDTH == Width::Bits32 { apply!(AtomicU32) } else { apply!(AtomicU64) };
        if op.fetches() {
            slot.fetched = W::cut(old);
        }
        Ok(())
    }

    #[inline(always)]
    unsafe fn put(&mut self, from: *const u8, offset: u64, len: u64) -> Result<()> {
        // SAFETY: the caller vouches for both ranges, which lie in different buffers.
        unsafe { self.target.add(offset as usize).copy_from_nonoverlapping(from, len as usize) };
        Ok(())
    }

    #[inline(always)]
    unsafe fn get(&mut self, to: *mut u8, offset: u64, len: u64) -> Result<()> {
        // SAFETY: the caller vouches for both ranges, which lie in different buffers.
        unsafe { to.copy_from_nonoverlapping(self.target.add(offset as usize), len as usize) };
        Ok(())
    }

    #[inline(always)]
    unsafe fn signal(&mut self, from: *const u64, offset: u64) -> Result<()> {
        // SAFETY: the caller vouches for both words.
        unsafe {
            AtomicU64::from_ptr(self.target.add(offset as usize).cast()).store(*from, Release)
        };
        Ok(())
    }

    #[inline(always)]
    fn complete(&mut self) -> Result<()> {
        fence(SeqCst);
        Ok(())
    }
}
