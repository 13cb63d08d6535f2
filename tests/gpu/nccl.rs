//! The collectives on NCCL, with all PEs on one GPU.

use std::fs;
use std::path::Path;

use linkgauge_tests::{Execute, command, matching, need_gpu};
use serde_json::json;
use tempfile::TempDir;

use crate::runs::{assert_holds, assert_measured, job, list, points, report, texts};

const WITH_DATA: &str = "allreduce allgather reduce-scatter alltoall broadcast";
const BRIEFLY: &str = "-n 2 -w 0 --budget 0.001";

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
fn a_flipped_bit_or_a_hang_in_one_timed_call_names_the_rank() {
    let Some(()) = need_gpu() else { return };
    let arguments = format!("run allreduce -b 4K -e 4K --transport nccl --gpus 0,0 {BRIEFLY}");
    let libraries = list(&report(&mut job(&arguments), 0)["run"]["libraries"]);
    let real = matching(&libraries, json!({"name": "NCCL"})).remove(0);
    let real = Path::new(real["path"].as_str().unwrap());
    let home = TempDir::new().unwrap();
    let source = home.path().join("garbled.c");
    fs::write(&source, include_str!("../shims/garbled_nccl.c")).unwrap();
    fs::create_dir(home.path().join("lib")).unwrap();
    let mut cc = command("cc", "-shared -fPIC -Wl,--no-as-needed -o");
    cc.arg(home.path().join("lib/libnccl.so.2")).arg(source).arg(real);
    cc.arg(format!("-Wl,-rpath,{}", real.parent().unwrap().display())).finish().exits(0);

    // The audit has three calls and tuning one, so this is call 1 of the second sample.
    for (garble, words) in
        [("8 1032", "PE 1, call 1: wrong data at offset 1032"), ("8 -1", "waited for rank 1 (")]
    {
        let mut garbled = job(&format!("{arguments} --timeout 4"));
        let report = report(garbled.env("NCCL_HOME", home.path()).env("GARBLE", garble), 1);
        assert_holds(&report["points"][0]["reason"], words);
    }
}
