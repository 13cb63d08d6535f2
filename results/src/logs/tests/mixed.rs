//! Logs that hold more than one tool's tables: failures, prefixes and other programs.

use super::*;

const FAILED_CHECK: &str = sample!("nvbandwidth-failed-check.txt");
const OSU: &str = "# OSU MPI Bandwidth Test v5.8\n# Size Bandwidth (MB/s)\n1 2.00\n2 4.00\n";

#[test]
fn a_job_that_died_is_incomplete() {
    let crashed = only(sample!("osu-crash-reads-complete.txt"));
    assert_eq!((crashed.points.len(), crashed.complete, crashed.warnings.len()), (2, false, 1));
    let endings = [
        "srun: error: nodea: tasks 0-1: Exited with exit code 1",
        "slurmstepd: error: *** JOB 7 ON nodea CANCELLED AT 2024-03-04T10:00:00 ***",
        "=>> PBS: job killed: walltime 61 exceeded limit 60",
        "mpirun noticed that process rank 1 with PID 0 on node nodeb exited on signal 9 (Killed).",
        "=   BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES",
        "Abort(1) on node 1 (rank 1 in comm 0): Fatal error in PMPI_Waitall: Other MPI error",
        "[nodea:42:0:42] Caught signal 11 (Segmentation fault: address not mapped)",
        "nodea: rank 1 died from signal 6",
        "DATA VALIDATION ERROR: osu_bw exited with status 1 on message size 4.",
    ];
    for ending in endings {
        let launches = read(format!("{OSU}{OSU}{ending}\n").as_bytes()).unwrap();
        assert_eq!(Vec::from_iter(launches.iter().map(|r| r.complete)), [true, false], "{ending}");
    }
}

#[test]
fn an_nvbandwidth_test_that_fails_or_never_ends_is_not_dropped() {
    let points = listed(FAILED_CHECK);
    assert_eq!(points[2..], ["nvbandwidth device_to_device_memcpy_read_ce 536870912 failed"]);
    assert!(only(FAILED_CHECK).points[2].reason.as_ref().unwrap().contains("checking the pattern"));
    assert!(only(FAILED_CHECK).points[2].wrong_data);
    let begun = FAILED_CHECK.split_once(" Invalid").unwrap().0;
    assert_eq!((only(begun).points.len(), only(begun).complete), (2, false));
    let error = "[CUDA_ERROR_OUT_OF_MEMORY] out of memory in expression cuMemAlloc() : a.cpp:1\n";
    assert_eq!(listed(&format!("{begun}{error}")), points);
}

#[test]
fn each_ranks_nvbandwidth_keeps_its_own_tests() {
    let other = NVBANDWIDTH.replacen("host_to_device_memcpy_ce", "host_to_all_memcpy_ce", 2);
    let lines = NVBANDWIDTH.lines().zip(other.lines());
    let log = Vec::from_iter(lines.map(|(first, second)| format!("0: {first}\n1: {second}\n")));
    let launches = read(log.concat().as_bytes()).unwrap();
    assert_eq!(
        Vec::from_iter(launches.iter().map(|r| (r.points.len(), r.complete))),
        [(6, true), (4, true)]
    );
}

#[test]
fn a_timestamp_before_the_rank_is_passed_over() {
    let log = sample!("osu-timestamp-prefix.txt");
    for log in [log, &log.replace("[1,0]", ""), &log.replace("[1,0]", "[prterun-nodea-7@1,0]")] {
        assert_eq!(listed(log), ["get-lat get 8 host = 2.5 us"]);
    }
}

#[test]
fn the_next_programs_rows_are_not_taken_in() {
    assert_eq!(only(sample!("osu-then-bandwidthtest.txt")).points.len(), 2);
    let others = [
        "Bytes  Time (us)\n4 9.00\n",
        "starting the solver\n100 9.00\n",
        "4 9.000\n",
        "4 9.00 7.00\n",
        "# OSU MPI Gather Latency Test v5.8\n# Size Avg Latency(us)\n4 9.00\n",
    ];
    for other in others {
        let report = only(&format!("{OSU}{other}"));
        assert_eq!(report.points, only(OSU).points, "{other}");
        assert_eq!(report.notes.len() + report.warnings.len(), 1, "{other}");
    }
}

#[test]
fn tables_that_cannot_be_read_are_named_and_left_out() {
    let logs = [
        (
            "nccl-tests",
            "#  bytes  N  type  time  algbw  busbw  res\n8 2 float 0.020 0.00 0.00 0e+00\n",
        ),
        (
            "ib_*",
            " #bytes #iterations BW peak[MB/sec] BW average[MB/sec] MsgRate[Mpps]\n65536 5000 11.50 11.40 0.18\n",
        ),
        ("Intel MPI", "#bytes #repetitions t[usec] Mbytes/sec\n4 1000 1.50 2.67\n"),
        ("Gather", "# OSU MPI Gather Latency Test v7.4\n# Size Avg Latency(us)\n4 1.50\n"),
    ];
    for (tool, log) in logs {
        assert!(refusal(log).contains(tool), "{log}");
        for ours in [OSU, TABLE, NVBANDWIDTH] {
            let report = only(&format!("{log}{ours}{log}"));
            assert_eq!((&report.points, report.complete), (&only(ours).points, true));
            assert!(report.notes[0].contains(tool) && report.warnings.is_empty(), "{report:?}");
        }
    }
}

#[test]
fn a_log_pasted_by_hand_reads_like_the_original() {
    assert_eq!(only(OSU.trim_end()), only(OSU));
    let one_row = OSU.replace("2 4.00\n", "");
    assert_eq!(only(&one_row.replace('\n', "\r")), only(&one_row));
    assert_eq!(only(&format!("our result: {NVBANDWIDTH}")), only(NVBANDWIDTH));
    assert!(refusal(NVBANDWIDTH.split_once('\n').unwrap().1).contains("version line"));
    assert_eq!(at(&only(&OSU.replace("2.00", "1.19")), 1), 0.00119);
}
