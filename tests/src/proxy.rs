//! NVSHMEM's network path on one host: its proxy thread and UCX, with the heap in host memory.

use std::ffi::OsString;
use std::path::Path;

use crate::c_library;

pub const HEAP_ON_THE_HOST: [(&str, &str); 4] = [
    ("NVSHMEM_HEAP_KIND", "SYSMEM"),
    ("NVSHMEM_SYMMETRIC_SIZE", "256M"),
    ("NVSHMEM_DISABLE_NVLS", "1"),
    ("NVSHMEM_DISABLE_NCCL", "1"),
];

/// The variables that send every operation that way. `folder` gets the GDRCopy that NVSHMEM's UCX
/// transport asks for.
pub fn proxy_variables(folder: &Path) -> Option<Vec<(&'static str, OsString)>> {
    c_library(include_str!("../shims/gdr_identity.c"), &folder.join("libgdrapi.so.2"))?;
    let path =
        [("NVSHMEM_DISABLE_P2P", "1"), ("NVSHMEM_REMOTE_TRANSPORT", "ucx"), ("UCX_TLS", "sm,self")];
    let fixed = HEAP_ON_THE_HOST.into_iter().chain(path).map(|(name, value)| (name, value.into()));
    Some(fixed.chain([("LD_LIBRARY_PATH", library_path(folder))]).collect())
}

/// `LD_LIBRARY_PATH` with `folder` first.
pub fn library_path(folder: &Path) -> OsString {
    let present = std::env::var_os("LD_LIBRARY_PATH");
    let rest = present.iter().flat_map(std::env::split_paths);
    std::env::join_paths(std::iter::once(folder.to_owned()).chain(rest)).unwrap()
}
