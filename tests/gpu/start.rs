//! NVSHMEM starts only what a run needs, and its failure to start costs no more than itself.

use linkgauge_tests::{matching, need_gpu};
use serde_json::json;

use crate::runs::{QUICKLY, assert_holds, assert_measured, job, list, report};

const ONE_POINT: &str = "run put-bw -b 4K -e 4K";

/// With no way between the PEs, its start fails and says that all is well.
const NO_WAY: [(&str, &str); 2] =
    [("NVSHMEM_DISABLE_P2P", "1"), ("NVSHMEM_REMOTE_TRANSPORT", "none")];
/// Without GDRCopy, its UCX transport calls `exit`.
const EXITS: [(&str, &str); 3] = [
    ("NVSHMEM_DISABLE_GDRCOPY", "1"),
    ("NVSHMEM_DISABLE_P2P", "1"),
    ("NVSHMEM_REMOTE_TRANSPORT", "ucx"),
];

#[test]
fn auto_goes_on_to_the_next_transport() {
    let Some(()) = need_gpu() else { return };
    for variables in [&NO_WAY[..], &EXITS, &NO_WAY[..1]] {
        let mut job = job(&format!("{ONE_POINT} {QUICKLY}"));
        let report = report(job.envs(variables.to_vec()), 0);
        assert_measured(&matching(&list(&report["points"]), json!({"transport": "cuda-ipc"})));
        assert_holds(&report["run"]["choices"][0], "not nvshmem, as NVSHMEM");
    }
}

#[test]
fn by_name_it_fails_with_its_own_words() {
    let Some(()) = need_gpu() else { return };
    for variables in [&NO_WAY[..], &EXITS] {
        let mut job = job(&format!("{ONE_POINT} --transport nvshmem --timeout 30"));
        let report = report(job.envs(variables.to_vec()), 1);
        assert_eq!((&report["complete"], &report["errors"]), (&json!(true), &json!([])));
        assert_holds(&report["points"][0]["reason"], "NVSHMEM did not start");
        assert_holds(&report["points"][0]["reason"], ".cpp:");
    }
}

#[test]
fn a_pe_that_fails_alone_does_not_leave_the_other_waiting() {
    let Some(()) = need_gpu() else { return };
    let job = job(&format!("{ONE_POINT} {QUICKLY} --timeout 30"));
    let spoil = r#"sh -c '[ $OMPI_COMM_WORLD_RANK = 0 ] || export NVSHMEM_REMOTE_TRANSPORT=ucx NVSHMEM_DISABLE_GDRCOPY=1; exec "$@"' sh"#;
    let mut mpirun = linkgauge_tests::command(
        "mpirun",
        &format!("--allow-run-as-root -np 2 --bind-to none {spoil}"),
    );
    let report = report(mpirun.arg(job.get_program()).args(job.get_args()), 0);
    assert_measured(&matching(&list(&report["points"]), json!({"transport": "cuda-ipc"})));
    assert_holds(&report["run"]["choices"][0], "PE 1: NVSHMEM did not start");
}

#[test]
fn within_a_host_no_network_starts_and_the_users_settings_stand() {
    let Some(()) = need_gpu() else { return };
    let mut job = job(&format!("{ONE_POINT} {QUICKLY} --transport nvshmem"));
    let report = report(job.env("NVSHMEM_DISABLE_NCCL", "0").env("CUDA_VISIBLE_DEVICES", "0"), 0);
    let choices = report["run"]["choices"].to_string();
    assert!(choices.contains("REMOTE_TRANSPORT=none") && !choices.contains("NCCL"), "{choices}");
    assert_measured(&list(&report["points"]));
}
