//! NVSHMEM's network path on one host: its proxy thread and UCX, with the heap in host memory.

use std::process::Command;

use linkgauge_tests::{HEAP_ON_THE_HOST, command, matching, need_gpu, proxy_variables};
use serde_json::json;
use tempfile::TempDir;

use crate::runs::{BETWEEN_PES, QUICKLY, assert_holds, assert_measured, job, list, report, texts};

fn through_the_proxy(arguments: &str, folder: &TempDir) -> Option<Command> {
    let mut job = job(&format!("run {arguments} --transport nvshmem {QUICKLY}"));
    job.envs(proxy_variables(folder.path())?);
    Some(job)
}

#[test]
fn every_operation_verifies_and_the_point_says_where_it_went() {
    let Some(()) = need_gpu() else { return };
    let folder = TempDir::new().unwrap();
    let Some(mut job) = through_the_proxy(&format!("{BETWEEN_PES} -b 256 -e 256"), &folder) else {
        return;
    };
    let points = list(&report(&mut job, 0)["points"]);
    assert_eq!(points.len(), 2 * 13 + 4);
    assert_measured(&points);
    assert_eq!(texts(&points, "memory"), ["host"].into());
    assert_eq!(texts(&points, "path"), ["shared-memory"].into());
    points.iter().for_each(|point| assert_holds(&point["path_detail"], "NVSHMEM's proxy over ucx"));
}

#[test]
fn signals_arrive_after_their_data() {
    let Some(()) = need_gpu() else { return };
    let folder = TempDir::new().unwrap();
    let Some(mut job) = through_the_proxy("ping-pong-lat -b 4K -e 4K -n 2 -w 0", &folder) else {
        return;
    };
    assert_measured(&list(&report(&mut job, 0)["points"]));
}

#[test]
fn of_the_narrow_atomics_only_the_one_that_would_hang_is_waived() {
    let Some(()) = need_gpu() else { return };
    let folder = TempDir::new().unwrap();
    let arguments = "atomic-bw atomic-lat --width 32 -b 256 -e 256";
    let Some(mut job) = through_the_proxy(arguments, &folder) else { return };
    let points = list(&report(&mut job, 0)["points"]);
    let waived = matching(&points, json!({"status": "waived", "op": "fetch_inc"}));
    assert_eq!((matching(&points, json!({"verified": true})).len(), waived.len()), (24, 2));
    assert_holds(&waived[0]["reason"], "no 32-bit fetch_inc");
}

#[test]
fn a_proxy_gets_a_core_of_its_own_under_a_plain_mpirun() {
    let Some(()) = need_gpu() else { return };
    let folder = TempDir::new().unwrap();
    let Some(job) = through_the_proxy("put-bw -b 4K -e 4K", &folder) else { return };
    let mut mpirun = command("mpirun", "--allow-run-as-root -np 2 --bind-to core");
    mpirun.arg(job.get_program()).args(job.get_args());
    mpirun.envs(job.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let report = report(&mut mpirun, 0);
    assert_holds(&report["run"]["choices"], "a spare core for NVSHMEM's proxy");
    assert_eq!(report["warnings"], json!([]));
}

/// Told not to use GDRCopy, its proxy thread calls `exit` while a kernel waits for it.
#[test]
fn an_exit_of_the_proxy_ends_the_job_at_once_with_its_words() {
    let Some(()) = need_gpu() else { return };
    let folder = TempDir::new().unwrap();
    let Some(mut job) = through_the_proxy("put-bw -b 4K -e 4K --timeout 15", &folder) else {
        return;
    };
    let report = report(job.env("NVSHMEM_DISABLE_GDRCOPY", "1"), 1).to_string();
    assert!(
        report.contains("end the process, saying: ") && !report.contains("timed out"),
        "{report}"
    );
}

#[test]
fn a_mapped_heap_in_host_memory_is_not_called_the_gpus() {
    let Some(()) = need_gpu() else { return };
    let mut job = job(&format!("run put-bw -b 4K -e 4K --transport nvshmem {QUICKLY}"));
    let points = list(&report(job.envs(HEAP_ON_THE_HOST), 0)["points"]);
    assert_measured(&matching(&points, json!({"memory": "host", "path": "host-gpu"})));
}
