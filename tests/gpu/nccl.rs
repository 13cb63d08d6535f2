//! Messages and collectives on NCCL, with all PEs on one GPU.

use std::fs;
use std::path::Path;
use std::process::Command;

use linkgauge_tests::{Execute, command, launcher_path, matching, need_gpu, skip_anywhere};
use serde_json::json;
use tempfile::TempDir;

use crate::runs::{
    BRIEFLY, WITH_DATA, assert_holds, assert_measured, job, list, points, report, texts,
};

#[test]
fn auto_takes_it_and_each_point_says_what_it_did() {
    let Some(()) = need_gpu() else { return };
    let points =
        points(&format!("run {WITH_DATA} barrier -b 100K -e 100K --np 3 --gpus 0,0,0 {BRIEFLY}"));
    assert_eq!((points.len(), texts(&points, "transport")), (6, ["nccl"].into()));
    assert_measured(&points);
    for point in &points {
        assert_eq!(point["path"], "same-gpu");
        assert_holds(&point["warnings"], "time slices");
        assert_holds(&point["route"]["lanes"], "NET/Socket");
        let has_an_algorithm = point["route"]["connection"]["algorithm"].is_string();
        assert_eq!(has_an_algorithm, point["benchmark"] != "alltoall", "{point}");
    }
}

#[test]
fn narrow_sums_in_place_follow_the_algorithm_that_the_user_sets() {
    let Some(()) = need_gpu() else { return };
    let mut job = job(&format!(
        "run {WITH_DATA} -b 4K -e 4K --in-place --dtype bfloat16 --gpus 0,0 {BRIEFLY}"
    ));
    let points =
        list(&report(job.env("NCCL_ALGO", "Ring").env("NCCL_PROTO", "Simple"), 0)["points"]);
    let measured = matching(&points, json!({"verified": true}));
    assert_eq!(measured.len(), 4);
    measured.iter().for_each(|point| assert_holds(&point["path_detail"], "(RING, SIMPLE)"));
    assert_holds(&points[3]["reason"], "no alltoall in place");
}

#[test]
fn messages_go_in_every_pattern_of_pairs() {
    let Some(()) = need_gpu() else { return };
    for (pattern, count) in [
        ("--gpus 0,0", 1),
        ("--gpus 0,0 --bidir", 1),
        ("--np 3 --gpus 0,0,0 --incast", 2),
        ("--np 4 --gpus 0,0,0,0 --pairs halves --concurrent", 2),
    ] {
        let sizes = "--sizes 3,300K --transport nccl";
        let points = points(&format!("run send-lat send-bw {sizes} {pattern} {BRIEFLY}"));
        assert_eq!(points.len(), 4 * count, "{pattern}");
        assert_measured(&points);
        for point in &points {
            assert_holds(&point["warnings"], "time slices");
            assert_holds(&point["route"]["lanes"], "NET/Socket");
        }
    }
}

#[test]
fn hosts_and_rails_get_communicators_of_their_own() {
    let Some(()) = need_gpu() else { return };
    let folder = TempDir::new().unwrap();
    for groups in ["host", "rail"] {
        let arguments = format!("run allreduce alltoall --sizes 4K --groups {groups} {BRIEFLY}");
        let Some(mut mpirun) = on_made_up_hosts(folder.path(), &arguments) else { return };
        let points = list(&report(mpirun.env("NCCL_SOCKET_IFNAME", "lo"), 0)["points"]);
        assert_eq!(matching(&points, json!({"transport": "nccl", "ranks": 2})).len(), 4);
        assert_measured(&points);
    }
}

/// Two PEs each on what Open MPI 4 takes for two hosts, since it has a daemon for each.
fn on_made_up_hosts(folder: &Path, arguments: &str) -> Option<Command> {
    let version = command("mpirun", "--version").finish().stdout;
    if !version.contains("(Open MPI) 4") {
        return skip_anywhere("hosts are made up with Open MPI 4");
    }
    let agent = folder.join("agent");
    let script = format!("shift; TMPDIR=$(mktemp -d -p {}) exec sh -c \"$*\"", folder.display());
    fs::write(&agent, script).unwrap();
    let mut mpirun =
        command("mpirun", "--allow-run-as-root -np 4 -H left:2,right:2 --bind-to none");
    mpirun.env("OMPI_MCA_plm_rsh_agent", format!("sh {}", agent.display())).envs([
        ("OMPI_MCA_plm", "rsh"),
        ("OMPI_MCA_if_base_do_not_resolve", "1"),
        ("OMPI_MCA_plm_rsh_no_tree_spawn", "1"),
        ("OMPI_MCA_oob_tcp_if_include", "lo"),
        ("OMPI_MCA_btl", "self,tcp"),
        ("OMPI_MCA_btl_tcp_if_include", "lo"),
    ]);
    mpirun.arg(launcher_path()).args(arguments.split_whitespace()).args(["--format", "json"]);
    Some(mpirun)
}

#[test]
fn auto_takes_messages_elsewhere_if_they_would_measure_time_slices() {
    let Some(()) = need_gpu() else { return };
    let report = report(&mut job(&format!("run send-lat -e 1 --gpus 0,0 {BRIEFLY}")), 0);
    assert_ne!(report["run"]["transport"], "nccl");
    assert_holds(&report["run"]["choices"][0], "not nccl, as PE 1: PEs share a GPU");
}

#[test]
fn a_user_who_asks_for_its_version_gets_that_and_the_path() {
    let Some(()) = need_gpu() else { return };
    let mut job = job(&format!("run barrier --transport nccl --gpus 0,0 {BRIEFLY}"));
    let ended = job.env("NCCL_DEBUG", "VERSION").finish().exits(0);
    assert!(ended.stderr.contains("NCCL version") && !ended.stderr.contains(" via "));
    assert_holds(&ended.json()["points"][0]["route"]["lanes"], "NET/Socket");
}

#[test]
fn a_flipped_bit_or_a_hang_in_one_timed_call_names_the_rank() {
    let Some(()) = need_gpu() else { return };
    let arguments = format!("-b 4K -e 4K --transport nccl --gpus 0,0 {BRIEFLY}");
    let libraries =
        list(&report(&mut job(&format!("run allreduce {arguments}")), 0)["run"]["libraries"]);
    let real = matching(&libraries, json!({"name": "NCCL"})).remove(0);
    let real = Path::new(real["path"].as_str().unwrap());
    let home = TempDir::new().unwrap();
    let source = home.path().join("garbled.c");
    fs::write(&source, include_str!("../shims/garbled_nccl.c")).unwrap();
    fs::create_dir(home.path().join("lib")).unwrap();
    let mut cc = command("cc", "-shared -fPIC -Wl,--no-as-needed -o");
    cc.arg(home.path().join("lib/libnccl.so.2")).arg(source).arg(real);
    cc.arg(format!("-Wl,-rpath,{}", real.parent().unwrap().display())).finish().exits(0);

    // The audit has three calls and tuning one, or else five messages. So these are in the second sample.
    for (benchmark, garble, words) in [
        ("allreduce", "8 1032", "PE 1, call 1: wrong data at offset 1032"),
        ("allreduce", "8 -1", "waited for rank 1 ("),
        ("send-bw", "9 8", "PE 0 -> PE 1: wrong data at offset 4096"),
    ] {
        let mut garbled = job(&format!("run {benchmark} {arguments} --timeout 4"));
        let report = report(garbled.env("NCCL_HOME", home.path()).env("GARBLE", garble), 1);
        assert_holds(&report["points"][0]["reason"], words);
    }
}
