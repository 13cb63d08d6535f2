//! How a verdict is shown and stored.

use linkgauge_results::qualify::FaultKind;
use linkgauge_results::render::{Format, Options, render};
use linkgauge_results::{DeviceShare, Report, Route, store};

use crate::simulated::{RATE, Simulated, name};

fn rendered(report: &Report, format: Format) -> String {
    let mut text = Vec::new();
    render(report, format, &Options::default(), &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

/// Host 1 is slow, and host 3 cannot be measured.
fn five_hosts() -> Report {
    let mut cluster = Simulated::new(5, 0);
    cluster.slow_down(1, 0.2);
    cluster.nodes[3].fault = Some((FaultKind::Unavailable, 1.0));
    cluster.report()
}

#[test]
fn a_thousand_hosts_fit_a_screen_with_the_verdict_first() {
    let mut cluster = Simulated::new(1024, 0);
    let slow = cluster.plant();
    let table = rendered(&cluster.report(), Format::Table);
    assert!(table.starts_with("FAIL: 20 of 1024 hosts to drain"), "{table}");
    assert!(table.lines().count() <= 50 && slow.iter().all(|host| table.contains(host)), "{table}");
    let row = table.lines().find(|line| line.trim_start().starts_with("nic0")).unwrap();
    assert!(row.contains("192 Gbit/s") && row.contains("96%"), "{row}");
}

#[test]
fn junit_has_a_test_for_each_host() {
    let xml = rendered(&five_hosts(), Format::Junit);
    let document = roxmltree::Document::parse(&xml).unwrap();
    let tests = document.descendants().filter(|node| node.has_tag_name("testcase"));
    let outcomes = tests.map(|test| test.first_element_child().map_or("", |c| c.tag_name().name()));
    assert_eq!(Vec::from_iter(outcomes), ["", "failure", "", "skipped", "", "failure"]);
}

#[test]
fn prometheus_has_the_verdict_of_the_cluster_and_of_each_host() {
    let text = rendered(&five_hosts(), Format::Prometheus);
    let values = |metric: &str| {
        let series = text.lines().filter(|line| line.starts_with(&format!("linkgauge_{metric}{{")));
        String::from_iter(series.filter_map(|line| line.chars().last()))
    };
    assert_eq!([values("run_success"), values("host_passed")], ["0", "10101"], "{text}");
}

#[test]
fn in_the_heat_map_only_the_slow_hosts_row_and_column_are_shaded() {
    let page = rendered(&five_hosts(), Format::Html);
    let row = |host| {
        page.lines().find(|line| line.starts_with(&format!("<tr><td class=\"\">{}", name(host))))
    };
    let shaded = |host| row(host).unwrap().matches("heat5").count();
    assert_eq!([0, 1, 2].map(shaded), [1, 3, 1], "{page}");
}

#[test]
fn on_a_large_oversubscribed_cluster_only_the_culprits_are_dark_and_no_kind_is_left_out() {
    let mut cluster = Simulated::new(1000, 0);
    cluster.nodes.iter_mut().enumerate().for_each(|(host, node)| node.leaf = host / 32);
    cluster.uplink = 8.0 * RATE;
    let slow = cluster.plant();
    let report = cluster.report();
    assert!(rendered(&report, Format::Table).contains("- bottleneck: "));
    let page = rendered(&report, Format::Html);
    let dark = page.split("heat5\">").skip(1).map(|cell| cell.split(' ').next().unwrap());
    assert_eq!(Vec::from_iter(dark), slow);
}

#[test]
fn the_document_reads_back_whole() {
    let report = five_hosts();
    let text = rendered(&report, Format::Json);
    let value: serde_json::Value = serde_json::from_str(&text).unwrap();
    assert_eq!((&value["verdict"], &value["bad_hosts"][0]), (&"fail".into(), &name(1).into()));
    assert_eq!(store::read_from(text.as_bytes()).unwrap(), report);
}

#[test]
fn run_gives_a_rate_between_hosts_in_bits_and_as_a_share_of_its_link() {
    let mut cluster = Simulated::new(2, 0);
    cluster.noise = 0.0;
    let mut report = Report { qualification: None, ..cluster.report() };
    let says = |report: &Report, line: &str| rendered(report, Format::Table).contains(line);
    assert!(says(&report, "the peak is 192 Gbit/s at 256 KiB.\n"));
    let device = DeviceShare { name: "nic0".into(), protocol: "TCP".into(), share: 1.0 };
    let route = Route { devices: vec![device], ..Route::default() };
    report.points.iter_mut().for_each(|point| point.route = Some(route.clone().into()));
    assert!(says(&report, "192 Gbit/s at 256 KiB, or 96% of the link's rate."));
}
