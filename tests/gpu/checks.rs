//! `linkgauge check`.

use linkgauge_tests::{Execute, linkgauge, matching, need_gpu, share_cores};
use serde_json::json;

use crate::runs::{assert_holds, job, list, report, texts};

#[test]
fn every_case_passes_but_those_of_a_missing_gdrcopy() {
    let Some(()) = need_gpu() else { return };
    let cases = list(&report(&mut job("check --np 1"), 0)["cases"]);
    let named = |case: &serde_json::Value, start| case["name"].as_str().unwrap().starts_with(start);
    for case in cases.iter().filter(|case| !named(case, "gdrcopy/")) {
        assert_eq!(case["status"], "ok", "{case}");
    }
    for (suite, count) in [("memset", 145), ("host-copy", 32), ("async-copy", 16)] {
        assert_eq!(matching(&cases, json!({"suite": suite})).len(), count, "{suite}");
    }
    assert_eq!(cases.iter().filter(|case| named(case, "gpu0/")).count(), 16);
}

#[test]
fn a_filter_picks_cases_on_every_pe_and_junit_holds_them() {
    let Some(()) = need_gpu() else { return };
    let _cores = share_cores();
    let done = linkgauge("check --np 2 --filter pitched/3d/sync --format junit").finish().exits(0);
    assert_eq!(done.stdout.matches("<testcase ").count(), 4, "{done}");
}

#[test]
fn with_the_gpus_hidden_each_suite_is_waived_once() {
    let Some(()) = need_gpu() else { return };
    let _cores = share_cores();
    let cases = list(&report(job("check").env("CUDA_VISIBLE_DEVICES", ""), 2)["cases"]);
    assert_eq!(cases.len(), 4);
    assert_eq!(texts(&cases, "status"), ["waived"].into());
    assert_holds(&cases[0]["reason"], "no GPU is visible");
}
