//! Real runs in OSU's and nccl-tests' layouts, and `compare` on those tools' logs.

use std::fs;

use linkgauge_tests::{Execute, Mpi, linkgauge, repository};

const COLLECTIVES: &str = "allreduce allgather reduce-scatter alltoall broadcast";

#[test]
fn a_run_printed_in_either_layout_compares_as_equal_to_itself() {
    let Some(mpi) = Mpi::open_mpi() else { return };
    let folder = tempfile::tempdir().unwrap();
    let run = format!(
        "run send-lat send-bw {COLLECTIVES} barrier --transport mpi -b 4K -e 4K -n 3 --budget 0.001 \
         --output ours --format osu"
    );
    let osu = mpi.alone(&run).current_dir(&folder).finish().exits(0);
    let nccl = linkgauge("show ours --format nccl").current_dir(&folder).finish().exits(0);
    for (printed, points) in [(osu.stdout, 8), (nccl.stdout, 5)] {
        fs::write(folder.path().join("log"), &printed).unwrap();
        let found =
            linkgauge("compare log ours --format json").current_dir(&folder).finish().json();
        let compared = found["comparisons"].as_array().unwrap();
        assert_eq!(compared.len(), points, "{printed}");
        for point in compared {
            // The times are printed with two decimals.
            assert!((point["speedup"].as_f64().unwrap() - 1.0).abs() < 0.05, "{point}");
        }
    }
}

#[test]
fn wrong_data_fails_the_checks_that_read_either_layout() {
    let Some(mpi) = Mpi::open_mpi() else { return };
    for (format, failure) in [("osu", "linkgauge FAILED"), ("nccl", "bounds values : 1 FAILED")] {
        let mut run = mpi.alone(&format!("run allreduce -b 4K -e 4K --format {format}"));
        run.env("LD_PRELOAD", mpi.shim("shims/garbled.c")).env("GARBLE", "1 2 8");
        let ended = run.finish().exits(1).prints(failure);
        assert!(!ended.stdout.contains("Pass") && !ended.stdout.contains("OK"), "{ended}");
    }
}

#[test]
fn each_tools_log_is_shown_in_every_format() {
    let logs = "nccl-all_reduce.txt nccl-alltoall.json osu-collectives.txt imb-mpi1.txt \
        ib_send_bw.txt ucx_perftest.txt";
    for log in logs.split_whitespace() {
        let path = repository().join("results/tests/logs").join(log);
        for format in ["table", "markdown", "html", "csv", "json", "junit", "osu", "nccl"] {
            let shown = linkgauge(&format!("show --format {format}")).arg(&path).finish().exits(0);
            assert!(!shown.stdout.is_empty(), "{log} as {format}");
        }
    }
}

#[test]
fn a_run_for_nccl_tests_parsers_fills_both_halves_of_a_row() {
    let run = linkgauge("run allreduce -b 1K -e 1K --budget 0.001 --format nccl").finish().exits(0);
    let rows = Vec::from_iter(run.stdout.lines().filter(|line| line.contains(" float ")));
    assert!(rows.len() == 1 && !rows[0].contains("N/A"), "{run}");
}
