//! NVSHMEM starts only what a run needs, and its failure to start costs no more than itself.

use std::process::Command;

use linkgauge_tests::{command, matching, need_gpu};
use serde_json::json;

use crate::runs::{QUICKLY, assert_holds, assert_measured, job, list, report};

/// With no way between the PEs, its start fails and says that all is well.
const NO_WAY: [(&str, &str); 2] =
    [("NVSHMEM_DISABLE_P2P", "1"), ("NVSHMEM_REMOTE_TRANSPORT", "none")];

fn one_point(flags: &str) -> Command {
    job(&format!("run put-bw -b 4K -e 4K --timeout 15 {QUICKLY} {flags}"))
}

#[track_caller]
fn assert_passed_over(job: &mut Command, because: &str) {
    let report = report(job, 0);
    assert_measured(&matching(&list(&report["points"]), json!({"transport": "cuda-ipc"})));
    assert_holds(&report["run"]["choices"][0], because);
}

#[test]
fn auto_goes_on_to_the_next_transport() {
    let Some(()) = need_gpu() else { return };
    assert_passed_over(one_point("").envs(NO_WAY), "NVSHMEM did not start");
}

#[test]
fn by_name_it_fails_with_its_own_words() {
    let Some(()) = need_gpu() else { return };
    let report = report(one_point("--transport nvshmem").envs(NO_WAY), 1);
    assert_eq!((&report["complete"], &report["errors"]), (&json!(true), &json!([])));
    assert_holds(&report["points"][0]["reason"], "Unable to initialize any transports");
}

#[test]
fn a_pe_that_fails_alone_does_not_leave_the_other_waiting() {
    let Some(()) = need_gpu() else { return };
    let job = one_point("");
    let spoil =
        r#"sh -c '[ $OMPI_COMM_WORLD_RANK = 0 ] || export NVSHMEM_DISABLE_P2P=1; exec "$@"' sh"#;
    let mut mpirun =
        command("mpirun", &format!("--allow-run-as-root -np 2 --bind-to none {spoil}"));
    mpirun.arg(job.get_program()).args(job.get_args()).envs([NO_WAY[1]]);
    assert_passed_over(&mut mpirun, "PE 1: NVSHMEM did not start");
}

#[test]
fn within_a_host_no_network_starts_and_the_users_settings_stand() {
    let Some(()) = need_gpu() else { return };
    let mut job = one_point("--transport nvshmem");
    let report = report(job.env("NVSHMEM_DISABLE_NCCL", "0").env("CUDA_VISIBLE_DEVICES", "0"), 0);
    let choices = report["run"]["choices"].to_string();
    assert!(choices.contains("REMOTE_TRANSPORT=none") && !choices.contains("NCCL"), "{choices}");
    assert_measured(&list(&report["points"]));
}
