//! nccl-tests.

use super::*;

const OLD: &str = sample!("nccl-old-columns.txt");
const JSON: &str = sample!("nccl-alltoall.json");

fn without(log: &str, words: &[&str]) -> String {
    let kept = log.lines().filter(|line| !words.iter().any(|word| line.contains(word)));
    kept.map(|line| format!("{line}\n")).collect()
}

#[test]
fn both_halves_are_points_and_a_rate_of_zero_comes_from_the_time() {
    let expected = [
        "allreduce sum 8 gpu 4 ranks float32 = 0.0006 GB/s",
        "allreduce sum 8 gpu 4 ranks float32 in place = 0.00075 GB/s",
        "allreduce sum 134217728 gpu 4 ranks float32 = 150 GB/s",
        "allreduce sum 134217728 gpu 4 ranks float32 in place = 120 GB/s",
    ];
    assert_eq!(listed(NCCL), expected);
    let report = only(NCCL);
    assert!(report.complete && report.notes.is_empty() && report.warnings.is_empty());
    assert_eq!((report.points[0].time_us, report.points[0].algbw), (Some(20.0), Some(0.0004)));
}

#[test]
fn the_rows_tell_the_program_and_the_ranks() {
    for missing in [&["_perf"][..], &["Rank "], &["Rank  3"], &["_perf", "Rank "]] {
        assert_eq!(listed(&without(NCCL, missing)), listed(NCCL), "{missing:?}");
    }
}

#[test]
fn ranks_that_the_rows_leave_open_are_not_guessed() {
    let many = without(NCCL, &["Rank "]).replace("150.00", "199.90").replace("120.00", "159.92");
    let report = only(&many);
    assert_eq!(report.points[0].key.ranks, None);
    assert!((at(&report, 8) / 0.0008 - 1.0).abs() < 0.001);
    let zeros = without(NCCL, &["Rank ", "33554432"]);
    assert_eq!(listed(&zeros)[0], "allreduce sum 8 gpu float32 = 20 us");
}

#[test]
fn programs_that_print_alike_are_told_apart_only_by_a_name() {
    let unchecked = without(NCCL, &["_perf", "Rank  2", "Rank  3", "33554432"]);
    let unchecked = unchecked.replace("0.00       0", "0.00     N/A");
    assert!(listed(&unchecked)[0].starts_with("allreduce-or-sendrecv "));
    assert!(listed(&format!("+ srun sendrecv_perf -c 0\n{unchecked}"))[0].starts_with("sendrecv "));
}

#[test]
fn a_wrong_element_fails_its_point_alone() {
    let log = NCCL.replace("120.00       0", "120.00      12").replace("0 OK", "1 FAILED");
    let report = only(&log);
    let failed = Vec::from_iter(report.points.iter().map(|point| point.wrong_data));
    assert_eq!((failed, report.status()), (vec![false, false, false, true], Status::Failed));
    assert_eq!(report.points[3].reason.as_deref(), Some("nccl-tests found 12 wrong elements"));
    assert_eq!(report.points[3].value, None);
    let unplaced = only(&NCCL.replace("0 OK", "1 FAILED"));
    assert!(unplaced.points.iter().all(|point| point.wrong_data));
}

#[test]
fn the_old_column_of_errors_fails_only_with_its_footer() {
    let expected = [
        "allgather allgather 1048576 gpu 2 ranks float16 = 10 GB/s",
        "allgather allgather 1048576 gpu 2 ranks float16 in place = 20 GB/s",
    ];
    assert_eq!(listed(OLD), expected);
    let failed = only(&OLD.replace("0 OK", "1 FAILED"));
    assert_eq!(Vec::from_iter(failed.points.iter().map(|point| point.wrong_data)), [true, false]);
}

#[test]
fn a_row_that_nccls_messages_broke_into_is_put_together() {
    let message = "nodea:4100:4100 [0] NCCL INFO Connected all rings\n";
    let broken = NCCL.replace("-1    20.00", &format!("-1{message}{message}    20.00"));
    assert_eq!(only(&broken), only(NCCL));
}

#[test]
fn further_columns_are_passed_over() {
    let log = NCCL.replace("#wrong", "#wrong i_min i_max").replace("0       0", "0 0 1.00 9.00");
    assert_eq!(listed(&log), listed(NCCL));
}

#[test]
fn a_run_without_its_footer_is_incomplete() {
    let report = only(&without(NCCL, &["Out of bounds"]));
    assert_eq!((report.points.len(), report.complete), (4, false));
}

#[test]
fn a_run_on_one_rank_is_left_out() {
    let alone = without(NCCL, &["Rank "]).replace("150.00", "0.00").replace("120.00", "0.00");
    assert!(refusal(&alone).contains("on one rank"));
}

#[test]
fn json_is_read_without_its_environment() {
    let expected = [
        "alltoall alltoall 4000000 gpu 4 ranks float32 = 30 GB/s",
        "alltoall alltoall 4000000 gpu 4 ranks float32 in place = 15 GB/s",
    ];
    let sorted = format!("{{\"args\"{}", JSON.split_once("\"args\"").unwrap().1);
    for log in [JSON, &sorted, &format!("\u{feff}{}", JSON.replace(",\"", ",\r\n  \""))] {
        assert_eq!(listed(log), expected);
    }
    assert!(only(JSON).complete && !format!("{:?}", only(JSON)).contains("hunter2"));
    assert!(only(&JSON.replace("\"nwrong\":0.0", "\"nwrong\":3.0")).points[0].wrong_data);
    assert!(refusal(&JSON[..400]).contains("cut short"));
}
