use std::fs;
use std::io::{self, Read};
use std::path::Path;

use bench_defs::request::Cache;
use linkgauge_results::render::Format;
use linkgauge_results::store::{self, Journal, MAX_LINE_BYTES, ReadError, WriteError};
use linkgauge_results::{Record, Report, Status};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use serde_json::Value;
use strum::VariantArray;

use crate::made_up::*;

fn journal(report: &Report) -> String {
    let folder = tempfile::tempdir().unwrap();
    save(report, &folder.path().join("result"));
    fs::read_to_string(folder.path().join("result")).unwrap()
}

fn sample() -> Report {
    let mut timed = latency("swap", 0.3);
    timed.singles.as_mut().unwrap().samples.truncate(5);
    let failed = point("atomic-bw", "or", 8, 1.0).failed("wrong");
    let points = vec![point("atomic-bw", "add", 4096, 0.98), timed, failed];
    Report {
        notes: vec!["größe".into()],
        cases: vec![case("d8", Status::Ok, None)],
        ..report(points)
    }
}

fn read(bytes: impl AsRef<[u8]>) -> Result<Report, ReadError> {
    store::read_from(bytes.as_ref())
}

#[test]
fn both_forms_read_back_however_they_were_saved() {
    let journal = journal(&sample());
    let document = rendered(&sample(), Format::Json);
    let sorted: Value = serde_json::from_str(&document).unwrap();
    for text in [journal, document, sorted.to_string(), format!("{sorted:#}")] {
        let windows = format!("\u{feff}\r\n{}", text.trim_end().replace('\n', "\r\n"));
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.into_bytes(), windows.into_bytes(), utf16] {
            assert_eq!(read(bytes).unwrap(), sample());
        }
    }
}

#[test]
fn a_file_is_overwritten_only_by_force_and_each_record_is_there_at_once() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "precious").unwrap();
    assert!(matches!(Journal::create(file.path(), false), Err(WriteError::Exists(_))));
    assert_eq!(fs::read_to_string(&file).unwrap(), "precious");
    let mut journal = Journal::create(file.path(), true).unwrap();
    journal.append(&Record::Point(sample().points[0].clone().into())).unwrap();
    let so_far = store::read(file.path()).unwrap();
    assert_eq!((so_far.complete, &so_far.points[..]), (false, &sample().points[..1]));
}

#[test]
fn a_full_disk_is_found_before_anything_is_measured() {
    let error = Journal::create(Path::new("/dev/full"), true).unwrap_err();
    assert!(
        matches!(error, WriteError::Io { cause, .. } if cause.kind() == io::ErrorKind::StorageFull)
    );
}

#[test]
fn a_journal_cut_anywhere_keeps_its_finished_points_and_is_incomplete() {
    let text = journal(&sample());
    for cut in text.find('\n').unwrap()..text.len() - 1 {
        let report = read(&text.as_bytes()[..cut]).unwrap();
        let lines = text.as_bytes()[..=cut].iter().filter(|&&byte| byte == b'\n').count();
        assert_eq!(report.points, sample().points[..lines.saturating_sub(3).min(3)]);
        assert!(!report.complete);
    }
}

#[test]
fn an_impossible_point_fails_and_the_others_stay() {
    for text in [journal(&sample()), rendered(&sample(), Format::Json)] {
        let edited = |value| {
            read(text.replacen("\"value\":0.98", &format!("\"value\":{value}"), 1)).unwrap().points
        };
        for value in ["null", "-0.98", "9.8"] {
            let points = edited(value);
            assert_eq!((points[0].status, points[0].value), (Status::Failed, None), "{value}");
            assert_eq!(points[1..], sample().points[1..]);
        }
        says(&edited("0.981")[0].warnings.concat(), "not the median of its samples");
    }
}

#[test]
fn a_missing_line_shows() {
    let text = journal(&sample());
    let without_failure: Vec<_> = text.lines().filter(|line| !line.contains("wrong")).collect();
    let report = read(without_failure.join("\n")).unwrap();
    assert!(!report.complete);
    assert_eq!(report.errors, ["the run had 4 points and cases, but the file has 3"]);
}

#[test]
fn what_is_no_result_is_refused_with_the_cause() {
    let text = journal(&sample());
    let refusals = [
        (" \n".into(), "empty"),
        ("size,value\n".into(), "not a linkgauge result"),
        ("{\"comparisons\": []}".into(), "missing field `format`"),
        (text.replace("\"format\":1", "\"format\":2"), "has format 2"),
        ("{\"format\": 2, \"points\": 7}".into(), "has format 2"),
        (text.split_once('\n').unwrap().1.into(), "not the header"),
        (text.repeat(2), "second result begins on line 9"),
        (text.clone() + &"junk\n".repeat(21), "too damaged"),
    ];
    for (text, cause) in refusals {
        says(&read(text).unwrap_err().to_string(), cause);
    }
}

#[test]
fn a_line_of_ten_gigabytes_is_refused_in_bounded_memory() {
    for start in
        ["", "{\"record\":\"header\",\"format\":1}\n", "{\"format\":1,\n\"run\":{\"label\":\""]
    {
        let used = allocation_counter::measure(|| {
            let error = store::read_from(start.as_bytes().chain(io::repeat(b'a').take(10 << 30)));
            says(&error.unwrap_err().to_string(), "a line is over the limit of 16 MiB");
        });
        assert!(used.bytes_max < 4 * MAX_LINE_BYTES, "{used:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn damage_never_changes_a_value_unnoticed(as_document: bool, at: Index, cut in 0..3usize, junk in "[0-9]|[-0-9a-z\",:{}.\n]{0,3}") {
        let text = if as_document { rendered(&sample(), Format::Json) } else { journal(&sample()) };
        let mut bytes = text.into_bytes();
        let at = at.index(bytes.len() - cut);
        bytes.splice(at..at + cut, junk.bytes());
        let Ok(report) = read(bytes) else { return Ok(()) };
        for point in report.points.iter().filter(|point| point.value.is_some() && !point.samples.is_empty()) {
            let known = sample().points.iter().any(|original| original.value == point.value);
            prop_assert!(known || !point.warnings.is_empty(), "{point:?}");
        }
        prop_assert!(report.points.len() == 3 || !report.complete);
    }

    #[test]
    fn any_values_and_words_read_back_and_render(
        text in ".{0,12}",
        points in prop::collection::vec((0..3u32, 0..3u32, any::<u64>(), -300..300i32, 0..3usize), 0..50),
    ) {
        let points = points.into_iter().map(|(origin, target, size, exponent, kind)| {
            let value = 1.2345f64 * 10f64.powi(exponent);
            let mut point = [point("a", &text, size % 3, value), point("a", "b", size, value), latency(&text, value)][kind].clone();
            (point.key.origin, point.key.target) = (origin, target);
            point.singles.iter_mut().for_each(|singles| singles.samples.drain(3..998).for_each(drop));
            point
        });
        let report = report(points.collect());
        prop_assert_eq!(&read(journal(&report)).unwrap(), &report);
        for &format in Format::VARIANTS {
            rendered(&report, format);
        }
    }
}

/// The fixture is a real run's. It is never written anew: whatever comes later must still read it.
#[test]
fn format_1_is_read_whole() {
    let text = include_str!("../fixtures/format-1.jsonl");
    let document: Value =
        serde_json::from_str(&rendered(&read(text).unwrap(), Format::Json)).unwrap();
    let records: Vec<Value> =
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(document["errors"], Value::Array(Vec::new()));
    let all = |kind: &'static str| records.iter().filter(move |record| record["record"] == kind);
    assert!(holds(&document["run"], all("run").next_back().unwrap()));
    assert!(holds(&document["points"], &all("point").cloned().collect()));
    for (kind, list) in [("note", "notes"), ("warning", "warnings")] {
        let read = document[list].as_array().unwrap();
        assert!(all(kind).all(|record| read.contains(&record["text"])), "{list}");
    }
    assert_eq!(document["complete"], true);
}

#[test]
fn only_a_result_of_the_first_release_gets_the_fields_that_it_lacks() {
    let mut stored = report(vec![
        point("put-bw", "put", 8, 1.0),
        point("put-bw", "put", 16, 1.0).failed("offset 0: expected 0x1, actual 0x3"),
        point("async-copy", "bulk", 16, 1.0).failed("the sum of the words is off by 2"),
        point("put-bw", "put", 32, 1.0).failed("rank 1 was killed"),
    ]);
    stored.run.tool = "linkgauge".into();
    for text in [journal(&stored), rendered(&stored, Format::Json)] {
        let points = read(text).unwrap().points;
        assert_eq!(Vec::from_iter(points.iter().map(|p| p.wrong_data)), [false, true, true, false]);
        assert_eq!(points[0].settings.cache, Some(Cache::Origin));
    }
    stored.run.summaries.insert("put-bw".into(), "writes".into());
    stored.points[3].wrong_data = true;
    assert_eq!(read(journal(&stored)).unwrap(), stored);
}

/// Whether `read` has all that `stored` has. It may have more fields.
fn holds(read: &Value, stored: &Value) -> bool {
    match (read, stored) {
        (Value::Object(read), Value::Object(stored)) => stored.iter().all(|(name, stored)| {
            name == "record" || read.get(name).is_some_and(|read| holds(read, stored))
        }),
        (Value::Array(read), Value::Array(stored)) => {
            read.len() == stored.len() && read.iter().zip(stored).all(|(a, b)| holds(a, b))
        }
        _ => read == stored,
    }
}

#[test]
fn every_stored_field_is_documented() {
    fn check(value: &Value) {
        value.as_array().into_iter().flatten().for_each(check);
        for (name, value) in value.as_object().into_iter().flatten() {
            assert!(
                include_str!("../../../docs/results.md").contains(&format!("`{name}`")),
                "{name}"
            );
            check(value);
        }
    }
    let mut report = sample();
    report.run.libraries.push(Default::default());
    report.run.summaries.insert("benchmark".into(), String::new());
    report.run.params.insert("name".into(), String::new());
    report.points[2].key.axes.insert("name".into(), String::new());
    report.points[2].key.ranks = Some(2);
    report.points[2].wrong_data = true;
    report.run.slurm = Some(Default::default());
    report.run.pes[0].gpu = Some(Default::default());
    let mut setup = crate::hosts::setup(0..1);
    setup.nics[1].is_virtual = true;
    report.run.host_setups.push(setup);
    report.run.pes[0].nics.push(Default::default());
    journal(&report).lines().for_each(|line| check(&serde_json::from_str(line).unwrap()));
}
