//! Whether the buffers fit where UCX has put them.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use procfs::process::{MMapPath, MemoryMap, Process};

use crate::session::Session;
use crate::skip::Skip;
use crate::transport::room::{Backing, for_targets, in_folder};

/// For a buffer of `bytes` at `address` in host memory.
pub fn for_buffer(session: &Session, address: u64, bytes: u64) -> Result<(), Skip> {
    match Backing::at(address) {
        Backing::Private => for_private(session, bytes),
        // It keeps the endpoints of earlier targets.
        _ => for_targets(session, bytes, usize::MAX),
    }
}

/// UCX falls back to private memory when the folder of its shared memory is
/// full, and would then send messages where a smaller sweep copies.
fn for_private(session: &Session, bytes: u64) -> Result<(), Skip> {
    let folder_of_ucx = |map: MemoryMap| {
        let MMapPath::Path(file) = map.pathname else { return None };
        let is_ucx = file.file_name()?.as_bytes().starts_with(b"ucx_shm_posix");
        file.parent().filter(|_| is_ucx).map(Path::to_owned)
    };
    let maps = Process::myself().and_then(|me| me.maps());
    match maps.into_iter().flatten().find_map(folder_of_ucx) {
        Some(folder) if session.on_this_host().count() > 1 => in_folder(session, &folder, bytes),
        _ => Ok(()),
    }
}
