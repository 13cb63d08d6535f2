//! linkgauge's side of GDRCopy, against a stand-in library.

use linkgauge_tests::{c_library, library_path, matching, need_gpu, share_cores};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::runs::{assert_holds, assert_measured, job, list, report, texts};

/// The reports of a job on a faithful library, and on one that loses a byte of each copy.
fn faithful_and_lossy(arguments: &str) -> Option<[Value; 2]> {
    let _cores = share_cores();
    let folder = TempDir::new().unwrap();
    c_library(include_str!("../shims/gdr_strict.c"), &folder.path().join("libgdrapi.so.2"))?;
    let mut job = job(arguments);
    job.env("LD_LIBRARY_PATH", library_path(folder.path()));
    Some([report(&mut job, 0), report(job.env("STAND_IN_LOSES_A_BYTE", "1"), 1)])
}

#[test]
fn the_checks_pass_and_fail_when_a_byte_is_lost() {
    let Some(()) = need_gpu() else { return };
    let Some(reports) = faithful_and_lossy("check host-copy --np 1 --filter gdrcopy") else {
        return;
    };
    for (report, status) in reports.iter().zip(["ok", "failed"]) {
        let cases = list(&report["cases"]);
        assert_eq!(cases.len(), 8);
        assert_eq!(texts(&cases, "status"), [status].into());
    }
    assert_holds(&reports[1]["cases"][0]["reason"], "1 wrong word; at byte");
}

#[test]
fn the_benchmark_times_every_step_and_fails_only_the_points_that_lose_a_byte() {
    let Some(()) = need_gpu() else { return };
    let arguments = "run host-copy --np 1 -n 2 -w 1 -b 100K -e 100K --budget 0.003";
    let Some([faithful, lossy]) = faithful_and_lossy(arguments) else { return };
    let points = list(&faithful["points"]);
    assert_measured(&points);
    let through_it = matching(&points, json!({"op": "gdrcopy"}));
    let steps = ["latency", "open", "pin", "map", "unmap", "unpin", "close"];
    assert_eq!(texts(&through_it, "variant"), steps.into());
    assert_measured(&matching(&through_it, json!({"variant": null})));
    let libraries = list(&faithful["run"]["libraries"]);
    assert_eq!(matching(&libraries, json!({"name": "GDRCopy", "version": "2.99"})).len(), 1);
    for point in list(&lossy["points"]) {
        assert_eq!(
            point["status"],
            if point["op"] == "gdrcopy" { "failed" } else { "ok" },
            "{point}"
        );
    }
}
