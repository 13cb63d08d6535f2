use std::io::{self, ErrorKind, Write};

use linkgauge_results::render::{self, Format, Options};
use linkgauge_results::{Point, Report, Status};
use serde_json::Value;
use strum::VariantArray;

use crate::made_up::*;

#[test]
fn a_point_that_is_not_ok_is_never_a_number() {
    for status in [Status::Failed, Status::Waived] {
        let bad = Point { status, ..point("atomic-bw", "add", 8, 777.0) };
        let report = report(vec![bad, point("atomic-bw", "add", 16, 555.0)]);
        for format in
            [Format::Table, Format::Markdown, Format::Nvshmem, Format::Junit, Format::Html]
        {
            let text = rendered(&report, format);
            assert!(text.contains("555.0") && !text.contains("777.0"), "{text}");
        }
    }
}

#[test]
fn csv_has_the_fields_and_values_of_the_json() {
    let report = report(vec![
        point("put-bw", "put", 8, 0.1),
        point("put-bw", "put", 16, 1.0).failed("a, \"b\""),
    ]);
    let json: Value = serde_json::from_str(&rendered(&report, Format::Json)).unwrap();
    let csv = rendered(&report, Format::Csv);
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    let rows: Vec<std::collections::HashMap<String, String>> =
        reader.deserialize().map(Result::unwrap).collect();
    assert_eq!(rows.len(), 2);
    for (row, point) in rows.iter().zip(json["points"].as_array().unwrap()) {
        for (name, value) in point.as_object().unwrap() {
            match value {
                _ if ["samples", "singles", "warnings"].contains(&name.as_str()) => {}
                Value::Null => assert_eq!(row[name], ""),
                Value::String(text) => assert_eq!(&row[name], text),
                Value::Number(number) if number.is_f64() => {
                    let ratio = row[name].parse::<f64>().unwrap() / number.as_f64().unwrap();
                    assert!((ratio - 1.0).abs() < 1e-11 && row[name].len() < 15, "{}", row[name]);
                }
                other => assert_eq!(row[name], other.to_string()),
            }
        }
    }
}

#[test]
fn nvshmem_is_perftests_layout_to_the_space() {
    let mut report = report(vec![
        point("atomic-bw", "add", 8, 0.004554),
        point("atomic-bw", "add", 4194304, 450.264496),
    ]);
    let table = "#shmem_atomic_add\nsize(B)     scope     BW (GB/sec)     \n\
        8           None      0.004554        \n4194304     None      450.264496      \n";
    assert_eq!(rendered(&report, Format::Nvshmem), table);
    report.points[1].key.contend = true;
    let lines = "shmem_atomic_add\n&&&& PERF shmem_atomic_add___None___size__8___BW 0.004554 +GB/sec\n\
        shmem_atomic_add_contended\n\
        &&&& PERF shmem_atomic_add_contended___None___size__4194304___BW 450.264496 +GB/sec\n";
    let options = Options { machine_readable: true, ..Options::default() };
    assert_eq!(rendered_with(&report, Format::Nvshmem, options), lines);
}

#[test]
fn junit_counts_cases_and_fails_a_run_that_was_cut_short() {
    let cases = vec![
        case("a", Status::Ok, None),
        case("b", Status::Failed, Some("1 < 2 & \"3\"\0")),
        case("c", Status::Waived, Some("no GPU")),
    ];
    let xml = rendered(&Report { cases, ..Report::default() }, Format::Junit);
    let xml = roxmltree::Document::parse(&xml).unwrap();
    let all = |tag: &str, names: &[&str]| -> Vec<String> {
        let nodes = xml.descendants().filter(|node| node.has_tag_name(tag));
        nodes
            .map(|node| {
                names
                    .iter()
                    .map(|&name| node.attribute(name).unwrap())
                    .collect::<Vec<_>>()
                    .join(" ")
            })
            .collect()
    };
    let suites = all("testsuite", &["name", "tests", "failures", "skipped", "time"]);
    assert_eq!(suites, ["memset 3 1 1 0.750", "run 1 1 0 0.000"]);
    assert_eq!(all("failure", &["message"]), [r#"1 < 2 & "3"\u{0}"#, "the result is incomplete"]);
    assert_eq!(all("skipped", &["message"]), ["no GPU"]);
}

#[test]
fn users_text_stays_text_in_every_format() {
    let report = full_of("=cmd|<script>\"[a](b)\x1b[2J\n# x\u{202e}");
    for &format in Format::VARIANTS.iter().filter(|&&format| format != Format::Json) {
        let text = rendered(&report, format);
        assert!(
            text.contains("cmd") && !text.contains(['\x1b', '\u{202e}']) && !text.contains("\n# x"),
            "{text}"
        );
    }
    for format in [Format::Html, Format::Junit] {
        assert!(!rendered(&report, format).contains("<script"));
    }
    let markdown = rendered(&report, Format::Markdown);
    assert_eq!(
        markdown.matches("cmd").count(),
        markdown.matches(r#"cmd\|\<script>"\[a\](b)"#).count()
    );
    let csv = rendered(&report, Format::Csv);
    assert_eq!(csv.matches("=cmd").count(), csv.matches("'=cmd").count());
}

#[test]
fn a_closed_pipe_is_reported_as_one() {
    struct Closed;
    impl Write for Closed {
        fn write(&mut self, _: &[u8]) -> io::Result<usize> {
            Err(ErrorKind::BrokenPipe.into())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    for &format in Format::VARIANTS {
        let written = render::render(&default_sweep(), format, &Options::default(), &mut Closed);
        assert_eq!(written.unwrap_err().kind(), ErrorKind::BrokenPipe, "{format}");
    }
}
