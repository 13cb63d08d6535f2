//! `linkgauge run prefetch`. The limit on managed memory is tested on made-up numbers, elsewhere.

use linkgauge_tests::{matching, need_gpu};
use serde_json::json;

use crate::runs::{assert_measured, points};

#[test]
fn one_pe_measures_both_directions_and_the_pages_move() {
    let Some(()) = need_gpu() else { return };
    let points = points("run prefetch --np 2 -b 4K -e 16M -f 64");
    assert_measured(&points);
    assert!(points.iter().all(|point| point["origin"] == 0));
    for (source, destination) in [("host", "gpu0"), ("gpu0", "host")] {
        let route = json!({"source": source, "destination": destination, "path": "host-gpu"});
        let route = matching(&points, route);
        let ops: Vec<&str> = route.iter().map(|point| point["op"].as_str().unwrap()).collect();
        assert_eq!(ops, [["copy"; 3], ["prefetch"; 3], ["fault"; 3]].concat());
        assert_eq!(matching(&route, json!({"op": "prefetch"}))[2]["warnings"], json!([]));
    }
}

#[test]
fn advice_is_labelled_as_what_it_is() {
    let Some(()) = need_gpu() else { return };
    let points = points("run prefetch --np 1 --advise -b 100001 -e 100001");
    let to_gpu = matching(&points, json!({"source": "host", "destination": "gpu0"}));
    assert_measured(&to_gpu);
    let labelled =
        to_gpu.iter().filter_map(|point| point["op"].as_str().zip(point["variant"].as_str()));
    let expected = [
        ("read-mostly", "duplication"),
        ("preferred-location", "remote access"),
        ("accessed-by", "remote access"),
    ];
    assert_eq!(labelled.collect::<Vec<_>>(), expected);
}
