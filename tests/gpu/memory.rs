//! `linkgauge run memset`, `host-copy` and `async-copy`.

use linkgauge_tests::{matching, need_gpu, share_cores};
use serde_json::json;

use crate::runs::{assert_holds, assert_measured, job, list, points, report, texts};

const QUICK: &str = "--np 1 -n 2 -w 1 --budget 0.003";

#[test]
fn memset_covers_every_variant_at_an_awkward_size() {
    let Some(()) = need_gpu() else { return };
    let points = points(&format!("run memset {QUICK} -b 100003 -e 100003"));
    assert_measured(&points);
    assert!(points.len() >= 144);
    assert_eq!(texts(&matching(&points, json!({"memory": "pinned"})), "path"), ["host-gpu"].into());
    assert_measured(&matching(&points, json!({"op": "2d", "variant": "row 100 B"})));
}

#[test]
fn host_copy_gives_rates_and_single_latencies_from_one_byte() {
    let Some(()) = need_gpu() else { return };
    let mut points = points(&format!("run host-copy {QUICK} -e 1K -f 777 --align-gpu-pages"));
    points.retain(|point| point["op"] != "gdrcopy");
    assert_measured(&points);
    for unit in ["GB/s", "us"] {
        // Methods, directions, allocators and sizes.
        assert_eq!(matching(&points, json!({"unit": unit})).len(), 3 * 2 * 2 * 2);
    }
    for point in matching(&points, json!({"unit": "us"})) {
        let [p50, p99] = ["p50", "p99"].map(|name| point["singles"][name].as_f64().unwrap());
        assert!(p99 >= p50, "{point}");
    }
}

#[test]
fn async_copy_says_when_it_measures_the_cache() {
    let Some(()) = need_gpu() else { return };
    let _cores = share_cores();
    let mut points = points(&format!("run async-copy {QUICK} -b 100000 -e 100000"));
    points.retain(|point| point["status"] != "waived");
    assert_measured(&points);
    points.iter().for_each(|point| assert_holds(&point["warnings"], "L2 cache"));
}

#[test]
fn a_buffer_that_cannot_fit_fails_by_name() {
    let Some(()) = need_gpu() else { return };
    let _cores = share_cores();
    let report = report(&mut job(&format!("run async-copy {QUICK} -b 64T -e 64T")), 1);
    assert_holds(&list(&report["points"])[0]["reason"], "cannot allocate 64.0 TiB");
}
