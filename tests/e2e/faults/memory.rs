//! Buffers that do not fit are refused by the name of the limit, and those that fit are not.

use std::fs;

use linkgauge_tests::{
    Execute, Finished, Mpi, command, launcher_path, linkgauge, need_root, on_both_mpis,
};
use tempfile::TempDir;

const SMALL_SHM: &str = "mount -t tmpfs -o size=64m tmpfs /dev/shm";

/// Puts `size` at once, after `limit` and with a /dev/shm of its own, which must be empty afterwards.
fn put(mpi: &Mpi, limit: &str, transport: &str, size: &str) -> Finished {
    let job = mpi.alone(&format!(
        "run put-bw -b {size} -e {size} --window 1 -n 1 -w 0 --budget 0.001 --timeout 1000 \
         --transport {transport} --memory host"
    ));
    let script = format!(
        r#"mount -t tmpfs tmpfs /dev/shm && {limit} || exit 99
        "$@"; code=$?; ls -A /dev/shm | sed 's/^/left behind: /' >&2; exit $code"#
    );
    let mut limited = command("unshare", "--mount bash -c");
    let ended = limited.arg(script).arg("bash").arg(launcher_path()).args(job.get_args()).finish();
    assert!(!ended.stderr.contains("left behind"), "{ended}");
    ended
}

on_both_mpis! {
    fn a_small_dev_shm_limits_only_what_is_put_there(mpi) {
        let Some(()) = need_root() else { return };
        put(mpi, SMALL_SHM, "mpi", "64M").exits(64).says("in /dev/shm").says("--shm-size");
        put(mpi, SMALL_SHM, "mpi", "4M").exits(0);
        let only_posix = format!("{SMALL_SHM} && export UCX_TLS=posix,self");
        put(mpi, &only_posix, "ucx", "64M").exits(64).says("in /dev/shm");
        for transport in ["auto", "ucx"] {
            put(mpi, SMALL_SHM, transport, "64M").exits(0);
        }
    }

    fn address_space_must_hold_the_peers_buffer_too(mpi) {
        let Some(()) = need_root() else { return };
        for transport in ["auto", "shm", "ucx", "mpi"] {
            put(mpi, "ulimit -v 2000000", transport, "1G").exits(64).says("ulimit -v leaves");
        }
        put(mpi, "ulimit -v 2000000", "mpi", "64M").exits(0);
    }

    fn files_in_memory_count_under_ulimit_f(mpi) {
        let Some(()) = need_root() else { return };
        put(mpi, "ulimit -f 100000", "shm", "128M").exits(64).says("ulimit -f leaves");
        // One file holds the windows of both PEs.
        put(mpi, "ulimit -f 100000", "mpi", "64M").exits(64).says("ulimit -f leaves");
        put(mpi, "ulimit -f 100000", "shm", "64M").exits(0);
    }
}

#[test]
fn ulimit_d_limits_only_private_buffers() {
    let Some(mpi) = need_root().and_then(|()| Mpi::open_mpi()) else { return };
    let limit = "ulimit -d 150000; export OMPI_MCA_osc=pt2pt UCX_TLS=tcp";
    for transport in ["mpi", "ucx"] {
        put(mpi, limit, transport, "160M").exits(64).says("ulimit -d");
    }
    put(mpi, limit, "shm", "160M").exits(0);
}

#[test]
fn open_mpis_window_is_held_against_the_folder_that_it_is_in() {
    let Some(mpi) = need_root().and_then(|()| Mpi::open_mpi()) else { return };
    let folder = TempDir::new().unwrap();
    let moved = format!("export OMPI_MCA_osc_sm_backing_directory={}", folder.path().display());
    put(mpi, &format!("{SMALL_SHM} && {moved}"), "mpi", "64M").exits(0);
    put(mpi, &format!("{SMALL_SHM} && export OMPI_MCA_osc=pt2pt"), "mpi", "64M").exits(0);
    let full = "mount -t tmpfs -o size=4k tmpfs /dev/shm && export OMPI_MCA_btl=self,tcp";
    put(mpi, full, "mpi", "8").exits(64).says("in /dev/shm");
}

#[test]
fn what_a_cgroup_holds_already_counts_against_its_limit() {
    let Some(mpi) = need_root().and_then(|()| Mpi::open_mpi()) else { return };
    // Plain files stand in for both versions of cgroups: a limit of 1 GiB, with 900 MiB in use.
    let cgroup = "mount -t tmpfs tmpfs /sys/fs/cgroup && cd /sys/fs/cgroup && mkdir memory &&
        echo 1073741824 | tee memory.max > memory/memory.limit_in_bytes &&
        echo anon 943718400 > memory.stat && echo total_rss 943718400 > memory/memory.stat";
    put(mpi, cgroup, "auto", "64M").exits(64).says("cgroup's memory limit").says("124.0 MiB for 2");
    put(mpi, cgroup, "auto", "4M").exits(0);
}

#[test]
fn a_gpu_driver_that_lacks_memory_is_not_taken_for_no_gpu() {
    let folder = TempDir::new().unwrap();
    let driver = r#"int cuInit(unsigned flags) { return 2; }
        int cuGetErrorName(int code, char **to) { *to = "CUDA_ERROR_OUT_OF_MEMORY"; return 0; }
        int cuGetErrorString(int code, char **to) { *to = "out of memory"; return 0; }"#;
    fs::write(folder.path().join("driver.c"), driver).unwrap();
    command("cc", "-shared -fPIC driver.c -o libcuda.so.1").current_dir(&folder).finish().exits(0);
    for arguments in ["run put-lat -e 1", "check memset --np 1"] {
        let ended = linkgauge(arguments).env("LD_LIBRARY_PATH", folder.path()).finish();
        ended.exits(64).says("CUDA_ERROR_OUT_OF_MEMORY");
    }
}
