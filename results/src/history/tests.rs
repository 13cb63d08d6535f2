mod simulations;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus as Random;

use super::*;
use crate::compare::DEFAULT_THRESHOLD;
use crate::compare::simulations::normal;
use crate::render::{Format, Options};
use crate::{Key, Library, Path, Pe, Point, Report, Run, Status, Unit, render};

const DAY: f64 = 86_400.0;

/// One launch a day, with `value(launch, point)`.
fn launches(
    launches: usize,
    points: usize,
    mut value: impl FnMut(usize, usize) -> f64,
) -> Vec<Report> {
    let launch = |launch: usize| {
        let point = |point: usize| Point {
            key: Key {
                benchmark: "put-bw".into(),
                op: "put".into(),
                size_bytes: 8 + point as u64,
                target: 1,
                ..Key::default()
            },
            path: Path::Network,
            status: Status::Ok,
            value: Some(value(launch, point)),
            ..Point::default()
        };
        let points = (0..points).map(point).collect();
        let run = Run { started: Some(launch as f64 * DAY), ..Run::default() };
        Report { complete: true, run, points, ..Report::default() }
    };
    (0..launches).map(launch).collect()
}

/// Four points under 1% noise, of which the first has `level(launch)`.
fn with_level(count: usize, level: impl Fn(usize) -> f64) -> Vec<Report> {
    let mut random = Random::seed_from_u64(2);
    launches(count, 4, |launch, point| {
        (0.01 * normal(&mut random)).exp() * if point == 0 { level(launch) } else { 1.0 }
    })
}

fn history(reports: Vec<Report>) -> History {
    let mut archive = Archive::default();
    reports.into_iter().enumerate().rev().for_each(|(n, one)| archive.add(format!("file{n}"), one));
    archive.history(DEFAULT_THRESHOLD)
}

/// The day of each change, and its speedup to one decimal.
fn changes(history: &History) -> Vec<(f64, f64)> {
    history
        .changes
        .iter()
        .map(|one| (one.started / DAY, (one.speedup * 10.0).round() / 10.0))
        .collect()
}

#[track_caller]
fn says(texts: &[String], words: &str) {
    assert!(texts.iter().any(|text| text.contains(words)), "{words:?} is not in {texts:#?}");
}

#[test]
fn the_gate_is_shut_until_a_regression_is_mended() {
    let level = |launch| if (100..107).contains(&launch) { 0.5 } else { 1.0 };
    let at = |count| history(with_level(count, level));
    assert_eq!((at(100).objections, at(100).doubts), (vec![], vec![]));
    for count in [101, 102] {
        assert_eq!(changes(&at(count)), []);
        says(&at(count).doubts, "too few to be a new level");
    }
    for count in [104, 107, 108] {
        assert_eq!(changes(&at(count)), [(100.0, 0.5)]);
        says(&at(count).objections, "worse than the one before it at 1 point");
    }
    let mended = at(300);
    assert_eq!(changes(&mended), [(100.0, 0.5), (107.0, 2.0)]);
    assert_eq!((mended.objections, mended.doubts), (vec![], vec![]));
}

#[test]
fn each_step_of_a_staircase_is_found_and_strays_and_trifles_are_not() {
    let stairs = with_level(80, |launch| 1.2_f64.powi(launch as i32 / 20));
    assert_eq!(changes(&history(stairs)), [(20.0, 1.2), (40.0, 1.2), (60.0, 1.2)]);
    let strays =
        with_level(80, |launch| if [0, 30, 31, 60].contains(&launch) { 0.01 } else { 1.0 });
    assert_eq!(changes(&history(strays)), []);
    let trifle = with_level(200, |launch| if launch < 100 { 1.0 } else { 0.98 });
    assert_eq!(changes(&history(trifle)), []);
    assert_eq!(changes(&history(launches(30, 2, |_, _| 0.1))), []);
    let exact = launches(30, 2, |launch, point| if launch >= 20 && point == 0 { 0.2 } else { 0.1 });
    assert_eq!(changes(&history(exact)), [(20.0, 2.0)]);
}

#[test]
fn a_longer_latency_is_a_regression() {
    let mut reports = with_level(30, |launch| if launch < 20 { 1.0 } else { 2.0 });
    reports.iter_mut().flat_map(|one| &mut one.points).for_each(|p| p.unit = Unit::Microseconds);
    let found = history(reports);
    assert_eq!((changes(&found), found.objections.len()), (vec![(20.0, 0.5)], 1));
}

#[test]
fn what_changed_with_the_level_is_named_and_nothing_else() {
    let mut reports = with_level(40, |launch| if launch < 30 { 1.0 } else { 0.8 });
    for (launch, report) in reports.iter_mut().enumerate() {
        let either =
            |from: usize, old: &str, new: &str| if launch < from { old } else { new }.to_owned();
        let library =
            Library { name: "UCX".into(), version: either(30, "1.15", "1.16"), path: "/u".into() };
        report.run.libraries = vec![library];
        report.run.pes = vec![Pe { host: either(31, "a", "b"), ..Pe::default() }];
        report.run.environment.insert("UCX_LONG_AGO".into(), either(10, "1", "2"));
        report.run.environment.insert("UCX_EACH_TIME".into(), launch.to_string());
        report.run.arguments = vec!["--output".into(), either(30, "old", "new")];
        report.points[0].path_detail = either(29, "eth0", "eth1");
    }
    let found = history(reports);
    let named = found.changes[0]
        .differences
        .iter()
        .map(|d| format!("{}: {}", d.what, d.values.join(" | ")));
    let expected =
        ["path: network (eth0) | network (eth1)", "hosts: a | b", "UCX library: 1.15 /u | 1.16 /u"];
    assert_eq!(Vec::from_iter(named), expected);
    says(
        &found.summary,
        "On 1970-01-31 00:00:00 UTC (file30), put-bw put, PE 0 -> 1, 8 B became 1.2",
    );
    says(&found.summary, "hosts from a to b");
}

#[test]
fn the_gate_vouches_only_for_what_the_latest_launch_shows() {
    let spoilt = |spoil: fn(&mut Report), launch: usize| {
        let mut reports = with_level(20, |_| 1.0);
        spoil(&mut reports[launch]);
        let found = history(reports);
        (found.objections.len(), found.doubts.len())
    };
    let faults: [(fn(&mut Report), _); 5] = [
        (|one| one.points[1] = one.points[1].clone().failed("wrong"), (1, 0)),
        (|one| one.points[1] = one.points[1].clone().waived("no GPU"), (0, 1)),
        (|one| drop(one.points.pop()), (0, 1)),
        (|one| one.complete = false, (0, 1)),
        (|one| one.points[1].value = Some(0.85), (0, 1)),
    ];
    for (fault, expected) in faults {
        assert_eq!((spoilt(fault, 19), spoilt(fault, 10)), (expected, (0, 0)));
    }
    says(&history(with_level(9, |_| 1.0)).doubts, "under 10 launches");
    let mut turns = with_level(20, |_| 1.0);
    turns.iter_mut().step_by(2).for_each(|one| one.points[0].transport = "ucx".into());
    says(&history(turns).doubts, "take turns");
}

#[test]
fn jobs_that_share_a_folder_are_followed_apart() {
    let mut reports = with_level(60, |launch| if launch < 40 { 1.0 } else { 0.5 });
    for report in reports.iter_mut().skip(1).step_by(2) {
        report.run.arguments = vec!["get-bw".into()];
        report.points.truncate(1);
        report.points[0].key.benchmark = "get-bw".into();
    }
    let found = history(reports);
    assert_eq!((changes(&found), found.doubts), (vec![(40.0, 0.5), (41.0, 0.5)], vec![]));
}

#[test]
fn copies_and_undated_logs_do_not_count() {
    let mut reports = with_level(12, |launch| if launch < 11 { 1.0 } else { 0.5 });
    reports.extend(vec![reports[11].clone(); 8]);
    reports[0].run.started = None;
    let found = history(reports);
    assert_eq!((found.launches.len(), changes(&found)), (11, vec![]));
    says(&found.warnings, "copy of another launch");
    says(&found.warnings, "for want of a start time: file0.");
}

#[test]
fn every_format_has_the_change_and_keeps_names_as_text() {
    let mut reports = with_level(30, |launch| if launch < 20 { 1.0 } else { 0.5 });
    for report in &mut reports[20..] {
        report.run.environment.insert("=UCX".into(), "<script>\x1b".into());
    }
    let found = history(reports);
    let shown = |format| {
        let mut out = Vec::new();
        render::history::render(&found, format, &Options::default(), &mut out).unwrap();
        String::from_utf8(out).unwrap()
    };
    for format in [Format::Table, Format::Markdown, Format::Html, Format::Csv] {
        let text = shown(format);
        assert!(text.contains("1970-01-21") && !text.contains('\x1b'), "{text}");
    }
    assert!(shown(Format::Table).contains(&format!("{}{}", "^".repeat(20), "_".repeat(10))));
    assert!(shown(Format::Csv).contains(",'=UCX: unset -> "));
    let html = shown(Format::Html);
    assert_eq!((html.matches("role=\"img\"").count(), html.contains("<script")), (4, false));
    let json: serde_json::Value = serde_json::from_str(&shown(Format::Json)).unwrap();
    let change = &json["changes"][0];
    assert!(change["started"] == 20.0 * DAY && change["size_bytes"] == 8, "{change}");
    assert_eq!(change["differences"][0]["what"], "=UCX");
}
