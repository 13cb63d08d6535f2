//! What NVSHMEM has started for the PEs that it does not map, and which atomics that has. On one
//! that it lacks, it ends the process.

use std::env;
use std::path::PathBuf;

use bench_defs::{Op, Width};
use bincode::{Decode, Encode};
use procfs::process::{FDTarget, MMapPath, Process};
use results::Path;

use crate::transport::api::KnownPath;

#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Started {
    /// Such as `ibrc`.
    transport: Option<String>,
    has_gdrcopy: bool,
    on_efa: bool,
    /// NVSHMEM's major and minor number.
    release: (u32, u32),
}

/// The names of the files that this process has mapped.
fn mapped_files() -> Vec<String> {
    let maps = Process::myself().and_then(|me| me.maps()).into_iter().flatten();
    let paths = maps
        .filter_map(|map| if let MMapPath::Path(path) = map.pathname { Some(path) } else { None });
    paths.filter_map(|path: PathBuf| Some(path.file_name()?.to_str()?.to_owned())).collect()
}

pub fn gdrcopy_is_loaded() -> bool {
    mapped_files().iter().any(|name| name.starts_with("libgdrapi"))
}

impl Started {
    /// NVSHMEM unloads a plug-in that does not start, and a GDRCopy that it cannot use. If that was
    /// loaded `before`, only an open device shows its use. `ibgda` is from the device's own state.
    pub fn find(version: &str, ibgda: bool, before: bool) -> Self {
        let plug_in = |file: &String| {
            Some(file.strip_prefix("nvshmem_transport_")?.split('.').next()?.to_owned())
        };
        let proxied = mapped_files().iter().filter_map(plug_in).find(|name| name != "ibgda");
        let mut open_files =
            Process::myself().and_then(|me| me.fd()).into_iter().flatten().flatten();
        let has_device = open_files
            .any(|file| matches!(file.target, FDTarget::Path(path) if path.ends_with("gdrdrv")));
        let mut numbers = version.split('.').map(|number| number.parse().unwrap_or(0));
        Self {
            transport: if ibgda { Some("ibgda".into()) } else { proxied },
            has_gdrcopy: if before { has_device } else { gdrcopy_is_loaded() },
            on_efa: env::var("NVSHMEM_LIBFABRIC_PROVIDER").is_ok_and(|name| name == "efa"),
            release: (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)),
        }
    }

    pub fn unsupported_reason(&self, op: Op, width: Width) -> Option<&'static str> {
        let transport = self.transport.as_deref()?;
        let is_efa = transport == "libfabric" && self.on_efa;
        let is_native = matches!((op, width), (Op::Add | Op::Inc, Width::Bits64));
        // Only the 32-bit `fetch_inc` reaches a transport as an increment. All others arrive as adds.
        let is_an_increment = (op, width) == (Op::FetchInc, Width::Bits32);
        if transport == "ibrc" && !self.has_gdrcopy && !is_native {
            Some(
                "on InfiniBand without GDRCopy, NVSHMEM has only 64-bit add and inc; install GDRCopy, or set NVSHMEM_REMOTE_TRANSPORT=ibdevx",
            )
        } else if is_an_increment && (is_efa || ["ibrc", "ucx"].contains(&transport)) {
            Some(
                "this network transport of NVSHMEM has no 32-bit fetch_inc, and would hang; use fetch_add, or --width 64",
            )
        } else if is_efa && !op.fetches() && self.release < (3, 5) {
            Some(
                "on EFA, NVSHMEM before 3.5 cannot wait for an atomic that fetches nothing; use the fetching one, or a newer NVSHMEM",
            )
        } else {
            None
        }
    }

    /// Within a host it may use shared memory, which only the host's counters can tell.
    pub fn path(&self, one_host: bool) -> KnownPath {
        let detail = match self.transport.as_deref() {
            Some("ibgda") => "NVSHMEM's ibgda transport".into(),
            Some(name) => format!("NVSHMEM's proxy over {name}"),
            None => "NVSHMEM's proxy".into(),
        };
        KnownPath::new(if one_host { Path::Unknown } else { Path::Network }, detail)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn started(name: &str) -> Started {
        Started { transport: Some(name.into()), release: (3, 4), ..Started::default() }
    }

    #[test]
    fn what_would_end_the_process_or_not_be_waited_for_is_waived() {
        let atomics = [
            (Op::Add, Width::Bits64),
            (Op::Add, Width::Bits32),
            (Op::FetchAdd, Width::Bits64),
            (Op::FetchInc, Width::Bits32),
        ];
        let waived = |started: Started| {
            atomics.map(|(op, width)| started.unsupported_reason(op, width).is_some())
        };
        let efa = Started { on_efa: true, ..started("libfabric") };
        assert_eq!(["ibgda", "ibdevx", "libfabric"].map(started).map(waived), [[false; 4]; 3]);
        assert_eq!(waived(started("ibrc")), [false, true, true, true]);
        assert_eq!(
            waived(Started { has_gdrcopy: true, ..started("ibrc") }),
            [false, false, false, true]
        );
        assert_eq!(waived(started("ucx")), [false, false, false, true]);
        assert_eq!(waived(Started { release: (3, 5), ..efa.clone() }), [false, false, false, true]);
        assert_eq!(waived(efa), [true, true, false, true]);
    }

    #[test]
    fn the_proxy_is_known_to_use_a_network_only_between_hosts() {
        assert_eq!(
            [true, false].map(|one_host| started("ucx").path(one_host).path),
            [Path::Unknown, Path::Network]
        );
    }
}
