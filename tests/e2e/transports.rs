//! Every benchmark between PEs, on every transport that needs no GPU.

use linkgauge_tests::{Execute, Mpi, command, linkgauge, need_program, on_both_mpis, skip};
use serde_json::Value;

use crate::points::{OPS, QUICKLY, assert_measured, ops_with, points, text};

/// Two sizes each; for transfers, one of them is no multiple of a word.
const EVERYTHING: &str =
    "run atomic-bw atomic-lat put-bw get-bw put-lat get-lat -b 8 -e 2600 -f 301 -n 5 -w 1";
const POINTS: usize = 13 * 2 + 13 + 4 * 2;

fn has_gpu() -> bool {
    std::path::Path::new("/dev/nvidiactl").exists()
}

on_both_mpis! {
    fn shm_and_mpi_complete_every_operation(mpi) {
        for flags in ["shm", "mpi", "mpi --width 32 --window 3", "shm --contend --width 32", "mpi --contend --bidir", "mpi --cache origin", "shm --contend --cache origin"] {
            let report = mpi.alone(&format!("{EVERYTHING} --transport {flags} {QUICKLY}")).finish().exits(0).json();
            assert_measured(&report, POINTS, "shared-memory");
            assert_eq!(ops_with(&report, "ok")[..13], OPS);
        }
    }
}

#[test]
fn ucx_over_tcp_completes_every_operation() {
    for flags in ["", "--width 32 --contend --window 7"] {
        let mut run = linkgauge(&format!("{EVERYTHING} --transport ucx {flags} {QUICKLY}"));
        let report =
            run.env("UCX_TLS", "tcp").env("UCX_NET_DEVICES", "lo").finish().exits(0).json();
        assert_measured(&report, POINTS, "network");
        assert!(text(&points(&report)[0], "path_detail").starts_with("TCP over lo; UCX tcp/lo"));
    }
}

#[test]
fn on_shared_memory_ucx_fails_exactly_what_the_build_gets_wrong() {
    let done =
        linkgauge(&format!("{EVERYTHING} --transport ucx {QUICKLY}")).env("UCX_TLS", "sm").finish();
    let report = done.json();
    let libraries = report["run"]["libraries"].as_array().unwrap();
    let ucx = libraries.iter().find(|library| library["name"] == "UCX").unwrap();
    let debian_12 = ucx["version"] == "1.13.1" && text(ucx, "path").starts_with("/usr/lib/");
    let wrong =
        if debian_12 { ["fetch_and", "fetch_or", "fetch_xor"].repeat(2) } else { Vec::new() };
    assert_eq!((ops_with(&report, "failed"), points(&report).len()), (wrong, POINTS));
    assert!(points(&report).iter().all(|point| point["path"] == "shared-memory"));
    done.exits(debian_12.into());
}

#[test]
fn a_good_build_of_ucx_passes_on_shared_memory() {
    let Some(folder) = std::env::var_os("GOOD_UCX")
        .or_else(|| skip("GOOD_UCX names no folder with another libucp.so.0"))
    else {
        return;
    };
    let mut run = linkgauge(&format!("{EVERYTHING} --transport ucx {QUICKLY}"));
    let report = run.env("LD_LIBRARY_PATH", &folder).env("UCX_TLS", "sm").finish().exits(0).json();
    assert_measured(&report, POINTS, "shared-memory");
    assert!(
        report["run"]["libraries"].to_string().contains(folder.to_str().unwrap()),
        "{}",
        report["run"]
    );
}

#[test]
fn a_latency_comes_with_single_operations_and_a_rate_with_its_window() {
    let report =
        linkgauge("run atomic-lat atomic-bw -a add -e 8 --transport mpi --window 9 --format json")
            .finish()
            .exits(0)
            .json();
    let [latency, rate] = points(&report) else { panic!("{report}") };
    assert_eq!(
        (text(latency, "unit"), &latency["window"], &rate["window"]),
        ("us", &1.into(), &9.into())
    );
    assert!(
        latency["singles"]["samples"].as_array().unwrap().len() >= 6 && rate["singles"].is_null()
    );
    // Eight bytes an operation.
    assert!(
        (rate["mops"].as_f64().unwrap() / rate["value"].as_f64().unwrap() - 125.0).abs() < 1e-6
    );
}

#[test]
fn osc_sm_is_chosen_only_where_the_user_has_left_the_choice_open() {
    let Some(mpi) = Mpi::open_mpi() else { return };
    let detail_and_choices = |mut run: std::process::Command| {
        let report = run.finish().exits(0).json();
        (text(&points(&report)[0], "path_detail").to_owned(), report["run"]["choices"].to_string())
    };
    let arguments = format!("run atomic-bw -a add -e 8 --transport mpi {QUICKLY}");
    let (detail, choices) = detail_and_choices(mpi.mpirun("-np 2", &arguments));
    assert!(detail.contains("osc=sm") && choices.contains("osc=sm"), "{detail} {choices}");
    let (detail, choices) = detail_and_choices(mpi.mpirun("-np 2 --mca osc rdma", &arguments));
    assert!(detail.contains("osc=rdma") && !choices.contains("osc=sm"), "{detail} {choices}");

    let home = tempfile::tempdir().unwrap();
    std::fs::create_dir(home.path().join(".openmpi")).unwrap();
    std::fs::write(home.path().join(".openmpi/mca-params.conf"), "osc = rdma\n").unwrap();
    let mut from_file = mpi.mpirun("-np 2", &arguments);
    from_file.env("HOME", home.path());
    assert!(detail_and_choices(from_file).0.contains("osc=rdma"));
}

#[test]
fn a_default_sweep_stops_on_a_slow_path_and_one_that_was_asked_for_does_not() {
    let sizes = |flags: &str| {
        let mut run = linkgauge(&format!(
            "run atomic-bw -a fetch_add --transport ucx --window 1 -b 8K {flags} {QUICKLY}"
        ));
        let report =
            run.env("UCX_TLS", "tcp").env("UCX_NET_DEVICES", "lo").finish().exits(0).json();
        (points(&report).len(), report["notes"].to_string().contains("stops at 8 KiB"))
    };
    assert_eq!(sizes(""), (1, true));
    assert_eq!(sizes("-e 16K"), (2, false));
}

#[test]
fn without_a_gpu_auto_says_why_and_a_named_gpu_transport_is_waived() {
    if has_gpu() {
        return;
    }
    let report =
        linkgauge(&format!("run atomic-bw -a add -e 8 {QUICKLY}")).finish().exits(0).json();
    assert!(
        report["run"]["choices"][0]
            .as_str()
            .unwrap()
            .starts_with("auto chose shm: not nvshmem or cuda-ipc")
    );
    for flags in [
        "--transport nvshmem",
        "--transport cuda-ipc",
        "--transport ucx --memory gpu",
        "--memory gpu",
    ] {
        let report =
            linkgauge(&format!("run put-bw -e 2 {flags} {QUICKLY}")).finish().exits(2).json();
        let waived = |point: &Value| {
            point["status"] == "waived" && text(point, "reason").contains("NVIDIA driver")
        };
        assert!(points(&report).len() == 2 && points(&report).iter().all(waived), "{report}");
    }
}

#[test]
fn a_buffer_that_cannot_fit_is_refused_by_name() {
    let run = linkgauge("run put-bw --transport shm -b 100T -e 100T").finish();
    run.exits(64).says("put-bw at 100 TiB needs a buffer of 100.0 TiB").says("lower --max-size");
}

#[test]
fn a_worker_takes_its_buffers_and_under_100_mib_more() {
    let Some(time) = need_program("time") else { return };
    for transport in ["shm", "mpi", "ucx"] {
        let mut run = command(&time, "--format peak=%M");
        run.arg(linkgauge_tests::launcher_path());
        run.args(
            format!("run atomic-bw -a add -b 4M -e 4M --transport {transport} {QUICKLY}")
                .split(' '),
        );
        let stderr = run.finish().exits(0).stderr;
        let kib: u64 = stderr.rsplit_once("peak=").unwrap().1.trim().parse().unwrap();
        assert!((4 << 10..104 << 10).contains(&kib), "{transport}: {kib} KiB");
    }
}
