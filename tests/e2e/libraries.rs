//! Each library is driven as its experts would, unless the user says otherwise.

use linkgauge_tests::{Execute, Mpi, linkgauge, skip};

use crate::points::QUICKLY;

#[test]
fn open_mpi_is_told_that_each_atomic_is_on_one_word() {
    let Some(mpi) = Mpi::open_mpi() else { return };
    let visits = tempfile::NamedTempFile::new().unwrap();
    let arguments = format!("run atomic-bw -a fetch_add -e 8 --transport mpi {QUICKLY}");
    let run = |flags: &str| {
        let mut run = mpi.mpirun(&format!("-np 2 --mca osc rdma {flags}"), &arguments);
        run.env("LD_PRELOAD", mpi.shim("shims/visits.c")).env("VISITS", visits.path());
        run.finish().exits(0)
    };
    run("").says("acc_single_intrinsic is true").prints("chose acc_single_intrinsic=true");
    let overridden = run("--mca osc_rdma_acc_single_intrinsic 0");
    assert_eq!(
        overridden.says("acc_single_intrinsic is unset").json()["run"]["choices"].to_string(),
        "[]"
    );
}

#[test]
fn a_fence_of_ucx_does_not_wait() {
    let Some(folder) = std::env::var_os("GOOD_UCX").or_else(|| skip("GOOD_UCX is not set")) else {
        return;
    };
    let run = |setting: &[(&str, &str)]| {
        let mut run = linkgauge(&format!("run atomic-bw -a swap -e 8 --transport ucx {QUICKLY}"));
        run.env("LD_LIBRARY_PATH", &folder).env("UCX_TLS", "tcp").env("UCX_NET_DEVICES", "lo");
        run.envs(setting.iter().copied()).finish().exits(0).json()["run"]["choices"].to_string()
    };
    assert!(run(&[]).contains("chose UCX_FENCE_MODE=weak"));
    assert_eq!(run(&[("UCX_FENCE_MODE", "auto")]), "[]");
}
