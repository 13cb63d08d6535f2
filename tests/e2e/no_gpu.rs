//! Without a GPU, the work within one PE is waived once, with the reason.

use linkgauge_tests::{Execute, linkgauge};

#[test]
fn every_benchmark_and_suite_is_waived_once_whatever_the_filter() {
    for (command, records) in [
        ("run prefetch memset host-copy async-copy", "points"),
        ("check --filter pitched", "cases"),
    ] {
        let mut command = linkgauge(&format!("{command} --format json"));
        let report = command.env("CUDA_VISIBLE_DEVICES", "").finish().exits(2).json();
        let records = report[records].as_array().unwrap();
        assert_eq!(records.len(), 4);
        for record in records {
            let reason = record["reason"].as_str().unwrap();
            assert_eq!(record["status"], "waived");
            assert!(reason.contains("NVIDIA driver") || reason.contains("no GPU"), "{reason}");
        }
    }
}
