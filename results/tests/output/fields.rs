//! Findings and the optional fields of a point, in each format.

use std::collections::HashMap;

use bench_defs::request::Cache;
use linkgauge_results::analysis::analyse;
use linkgauge_results::render::Format;
use linkgauge_results::store::{self, Journal};
use linkgauge_results::{DeviceShare, Point, Record, Report, Route};
use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::made_up::*;

pub const PAGES: [Format; 3] = [Format::Table, Format::Markdown, Format::Html];

pub fn csv_rows(report: &Report) -> Vec<HashMap<String, String>> {
    let csv = rendered(report, Format::Csv);
    csv::Reader::from_reader(csv.as_bytes()).deserialize().map(Result::unwrap).collect()
}

fn one_slow_host() -> Report {
    all_pairs(3, 1, |from, to| if from == 2 || to == 2 { 0.1 } else { 1.0 })
}

#[test]
fn findings_are_in_every_format() {
    let report = one_slow_host();
    for format in PAGES.into_iter().chain([Format::Junit, Format::Json]) {
        says(&rendered(&report, format), "node2 is slow.");
    }
    let marks: Vec<_> = csv_rows(&report).iter().map(|row| row["findings"].clone()).collect();
    let slow = "slow-host: node2";
    assert_eq!(marks, ["", slow, "", slow, slow, slow]);
    let document = rendered(&report, Format::Json);
    assert_eq!(store::read_from(document.as_bytes()).unwrap(), report);
    let finding = &serde_json::from_str::<Value>(&document).unwrap()["findings"][0];
    assert_eq!((&finding["kind"], &finding["hosts"]), (&json!("slow-host"), &json!(["node2"])));
    assert_eq!(finding["evidence"][0]["expected"], 5.0);
    says(&rendered(&default_sweep(), Format::Json), "\"findings\":[]");
}

#[test]
fn the_end_record_holds_the_findings() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut journal = Journal::create(file.path(), true).unwrap();
    journal.append(&Record::Findings { findings: analyse(&one_slow_host()).findings }).unwrap();
    journal.append(&Record::End { complete: true }).unwrap();
    let text = std::fs::read_to_string(file.path()).unwrap();
    let end: Value = serde_json::from_str(text.lines().nth(1).unwrap()).unwrap();
    assert_eq!((&end["record"], &end["findings"][0]["hosts"]), (&json!("end"), &json!(["node2"])));
    assert!(store::read(file.path()).unwrap().complete);
}

#[test]
fn each_direction_is_shown_for_few_pairs_and_for_many() {
    for hosts in [2, 12] {
        let cluster = Cluster { hosts, bidir: true, ..Cluster::default() };
        let report = cluster.run(0, |from, to| if (from, to) == (1, 0) { 0.125 } else { 1.0 });
        let table = rendered(&report, Format::Table);
        says(&table, "forward reverse");
        says(&table, "5.000 0.6250");
        says(&rendered(&report, Format::Junit), "0: 0.6250");
        let row = &csv_rows(&report)[0];
        assert_eq!([&row["forward"], &row["reverse"]], ["5.0", "0.625"]);
    }
}

#[test]
fn devices_are_summed_up_over_sizes() {
    let routed = |size: u64, shares: &[f64]| {
        let device = |(number, &share): (usize, &f64)| DeviceShare {
            name: format!("eth{number}"),
            protocol: "TCP".into(),
            share,
        };
        let devices = shares.iter().enumerate().map(device).collect();
        let route = Some(Box::new(Route { devices, ..Route::default() }));
        Point { route, ..point("put-bw", "put", size, 1.0) }
    };
    let striped = [(1024, 0.51), (2048, 0.52), (4096, 0.54)];
    let mut points = vec![routed(8, &[1.0])];
    points.extend(striped.map(|(size, share)| routed(size, &[share, 1.0 - share])));
    let report = report(points);
    for format in PAGES {
        let text = rendered(&report, format);
        says(&text, "TCP over eth0 (100%) from PE 0 at 8 B");
        says(&text, "TCP over eth0 (52%) and eth1 (48%) from PE 0 at 1 KiB, 2 KiB, 4 KiB");
    }
    assert_eq!(csv_rows(&report)[3]["route"], "TCP over eth0 (54%) and eth1 (46%)");
}

#[test]
fn cache_window_resolution_and_environment_are_shown() {
    let mut sweep = default_sweep();
    for point in &mut sweep.points {
        point.settings.cache = Some(Cache::Target);
        point.settings.window = Some(if point.key.size_bytes > 1024 { 4 } else { 64 });
    }
    sweep.run.pes[1].environment.insert("UCX_TLS".into(), Some("tcp".into()));
    let printed =
        report(vec![Point { resolution: Some(0.01), ..point("put-lat", "put", 8, 0.05) }]);
    for format in PAGES {
        let text = rendered(&sweep, format);
        says(&text, "Settings: window 4 to 64, cache target");
        says(&text, "PE 1: UCX_TLS=tcp");
        says(&rendered(&printed, format), "printed to");
    }
    says(&rendered(&sweep, Format::Csv), ",label,complete,cache,");
    assert_eq!(csv_rows(&sweep)[0]["cache"], "target");
    assert_eq!(csv_rows(&printed)[0]["resolution"], "0.01");
}
