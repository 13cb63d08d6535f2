//! Whether the buffers fit, and which limit is in the way if they do not.
//!
//! This is settled before a library is asked. When memory runs out inside a collective call, one
//! rank returns while the others wait for it, or a later access raises SIGBUS. Each error here
//! continues a sentence that has said what the buffers need, and ends with a remedy.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use bench_defs::pairs;
use bench_defs::request::Memory;
use bench_defs::size::{MIB, approximate};
use procfs::process::{MMPermissions, MMapPath, MemoryMap, Process};

use crate::gpu::CudaContext;
use crate::session::Session;
use crate::setup::limits::{self, Ulimit};
use crate::skip::Skip;

/// What a worker goes on to allocate besides its buffers.
const HEADROOM: u64 = 4 * MIB;

/// Where a library has put a buffer in host memory.
pub enum Backing {
    Private,
    /// Shared memory that takes no room in a file system, such as System V's.
    Shared,
    /// A file in `folder`, which may hold the buffers of several PEs.
    File {
        folder: PathBuf,
        length: u64,
    },
}

impl Backing {
    /// Asks the kernel, since the answer depends on the library, its components and their settings.
    pub fn at(address: u64) -> Self {
        let maps = Process::myself().and_then(|me| me.maps());
        let holds = |map: &MemoryMap| (map.address.0..map.address.1).contains(&address);
        let map = maps.into_iter().flatten().find(holds);
        let Some(map) = map.filter(|map| map.perms.contains(MMPermissions::SHARED)) else {
            return Self::Private;
        };
        // The kernel shows memory without a file as `/dev/zero`, `/memfd:NAME` and the like.
        let is_real = |folder: &&Path| !["/", "/dev"].map(Path::new).contains(folder);
        let MMapPath::Path(file) = map.pathname else { return Self::Shared };
        let length = map.address.1 - map.address.0;
        let folder = file.parent().filter(is_real);
        folder.map_or(Self::Shared, |folder| Self::File { folder: folder.into(), length })
    }
}

/// Collective: whether `memory` has room for every PE's buffer.
pub fn for_buffers(session: &Session, bytes: u64, memory: Memory) -> Result<(), Skip> {
    let room = match memory {
        Memory::Gpu => on_gpu(session, session.world.agree(session.cuda())?, bytes),
        Memory::Host => on_host(session, bytes),
    };
    session.world.agree(room)
}

/// On this PE's GPU, with the other PEs that share it.
fn on_gpu(session: &Session, context: CudaContext, bytes: u64) -> Result<(), Skip> {
    let here = session.here();
    let pes = session.on_this_host().filter(|place| place.shares_gpu_with(here)).count() as u64;
    let free = context.free_bytes().map_err(Skip::failed)?;
    require(bytes.saturating_mul(pes), free, || {
        let free = approximate(free);
        format!("the GPU of {} has {free} free for {pes}; use a GPU with more", here.pe.host)
    })
}

/// Collective. In the memory of this host and of this PE's cgroups, with the PEs that share each.
fn on_host(session: &Session, bytes: u64) -> Result<(), Skip> {
    let mut pools = limits::pools();
    pools.sort_by_key(|pool| pool.free);
    let cgroups = session.world.share(&Vec::from_iter(pools.iter().map(|pool| pool.cgroup)));
    let host = &session.here().pe.host;
    for pool in pools {
        let neighbours = session.on_this_host().map(|place| &cgroups[place.pe.rank as usize]);
        let pes = neighbours.filter(|theirs| theirs.contains(&pool.cgroup)).count() as u64;
        let free = approximate(pool.free);
        require(bytes.saturating_mul(pes), pool.free, || match pool.cgroup {
            None => format!("{host} has {free} free for {pes}; start fewer PEs there"),
            Some(_) => format!(
                "the cgroup's memory limit on {host} leaves {free} for {pes}; raise it (Slurm's \
                 --mem, Docker's --memory)"
            ),
        })?;
    }
    within(Ulimit::AddressSpace, bytes)
}

/// For mapping the buffers of this PE's targets on its host, `at_once` of them at most.
pub fn for_targets(session: &Session, bytes: u64, at_once: usize) -> Result<(), Skip> {
    // Going through all pairs of many PEs takes a while.
    if Ulimit::AddressSpace.bytes().is_none() {
        return Ok(());
    }
    let mut targets = HashSet::new();
    for pair in pairs::sets(&session.request, session.world.size()).flatten() {
        if pair.origin == session.rank() {
            targets.insert(pair.target);
        } else if session.request.bidir && pair.target == session.rank() {
            targets.insert(pair.origin);
        }
    }
    let near = session.on_this_host().filter(|place| targets.contains(&place.pe.rank)).count();
    within(Ulimit::AddressSpace, bytes.saturating_mul(near.min(at_once) as u64))
}

/// For `bytes` more under `limit`.
pub fn within(limit: Ulimit, bytes: u64) -> Result<(), Skip> {
    let Some(left) = limit.left() else { return Ok(()) };
    let needed = match limit {
        Ulimit::FileSize | Ulimit::Locked => bytes,
        Ulimit::AddressSpace | Ulimit::Data => bytes.saturating_add(HEADROOM),
    };
    require(needed, left, || {
        let [left, needed] = [left, needed].map(approximate);
        format!("{limit} leaves {left} where {needed} is needed; raise it")
    })
}

/// For a library that keeps `bytes` in files there.
pub fn in_folder(session: &Session, folder: &Path, bytes: u64) -> Result<(), Skip> {
    let Some((1.., free)) = limits::space(folder) else { return Ok(()) };
    require(bytes, free, || {
        let [free, bytes] = [free, bytes].map(approximate);
        format!(
            "the library puts the buffers in {}, which on {} has {free} free where {bytes} is needed; \
             enlarge it (Docker's --shm-size), use --transport shm",
            folder.display(),
            session.here().pe.host
        )
    })
}

fn require(needed: u64, free: u64, why_not: impl FnOnce() -> String) -> Result<(), Skip> {
    if needed <= free { Ok(()) } else { Err(Skip::refused(why_not())) }
}
