//! What a benchmark declares for itself, and the points of groups, in each format.

use linkgauge_results::analysis::analyse;
use linkgauge_results::compare::{self, Comparison, Order, Side};
use linkgauge_results::render::{Format, Options, comparison};
use linkgauge_results::{Key, Point, Report, store};

use crate::cluster::blamed;
use crate::fields::{PAGES, csv_rows};
use crate::html::side;
use crate::made_up::*;

/// In the benchmark's order, which is not the alphabet's.
const STRIDES: [&str; 3] = ["64 B", "4 KiB", "1 MiB"];

/// The n-th stride runs at n GB/s.
fn strided(strides: &[&str], sizes: u64) -> Report {
    let curve = |(stride, rate): (&&str, u32)| {
        let mut point = point("strided-put", "put", 0, rate.into());
        point.key.axes.insert("stride".into(), stride.to_string());
        (0..sizes).map(move |n| Point {
            key: Key { size_bytes: 8 << n, ..point.key.clone() },
            ..point.clone()
        })
    };
    let mut report = report(strides.iter().zip(1..).flat_map(curve).collect());
    report.run.summaries.insert("strided-put".into(), "writes with gaps".into());
    report.run.params.insert("stride".into(), strides.join("+").replace(' ', ""));
    report
}

fn of_group(first: u32, ranks: u32, rate: f64) -> Point {
    let point = point("allreduce", "sum", 1 << 20, rate);
    let key = Key { origin: first, target: first + ranks - 1, ranks: Some(ranks), ..point.key };
    Point { key, ..point }
}

fn compared(sides: [Side; 2]) -> Comparison {
    compare::compare(sides.into(), Order::Blocks, 0.03)
}

fn shown(found: &Comparison, format: Format) -> String {
    let mut out = Vec::new();
    comparison::render(found, format, &Options::default(), &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn a_declared_axis_is_in_every_format_in_the_benchmarks_order() {
    let few = strided(&STRIDES, 1);
    says(&rendered(&few, Format::Table), "stride size median GB/s");
    says(&rendered(&few, Format::Table), "yes 4 KiB 8 B 2.000");
    let many = strided(&STRIDES, 20);
    says(
        &rendered(&many, Format::Table),
        "size stride 64 B stride 4 KiB stride 1 MiB 8 B 1.00 2.00 3.00",
    );
    says(
        &rendered(&many, Format::Markdown),
        "| size | stride 64 B | stride 4 KiB | stride 1 MiB |",
    );
    says(&rendered(&many, Format::Junit), "strided-put put, stride 4 KiB, PE 0 -&gt; 1, 16 B");
    says(&rendered(&many, Format::Nvshmem), "#strided_put_put_stride_4_KiB");
    let page = rendered(&many, Format::Html);
    let legend = STRIDES.map(|stride| page.find(&format!("stride {stride}</span>")).unwrap());
    assert!(legend.is_sorted());
    assert_eq!(Vec::from_iter(csv_rows(&few).iter().map(|row| &row["stride"])), STRIDES);
    assert_eq!(
        store::read_from(rendered(&few, Format::Json).as_bytes()).unwrap().points,
        few.points
    );
}

#[test]
fn the_heading_has_the_summary_and_the_set_up_has_the_params() {
    let mut report = strided(&["4 KiB"], 2);
    says(&rendered(&report, Format::Table), "param stride=4KiB");
    for format in PAGES {
        says(&rendered(&report, format), "strided-put: writes with gaps (put, stride 4 KiB, PE 0");
    }
    report.run.summaries.clear();
    says(&rendered(&report, Format::Table), "== strided-put (put, stride 4 KiB, PE 0");
    report.run.params.insert("api-token".into(), "hunter2".into());
    says(&rendered(&report.without_secrets(), Format::Table), "param api-token=(withheld)");
}

#[test]
fn axes_get_the_last_csv_columns_and_take_no_others_name() {
    let mut odd = point("novel", "put", 8, 1.0);
    let axes = [("status", "a"), ("axis_status", "b"), ("=1+1", "-c")];
    odd.key.axes = axes.map(|(name, value)| (name.into(), value.into())).into();
    let report = report(vec![odd, point("put-bw", "put", 8, 1.0)]);
    says(&rendered(&report, Format::Csv), ",hosts,'=1+1,axis_status,axis_axis_status novel,");
    let rows = csv_rows(&report);
    let names = ["status", "axis_axis_status", "axis_status", "'=1+1"];
    assert_eq!(names.map(|name| &rows[0][name]), ["ok", "a", "b", "'-c"]);
    assert_eq!(names.map(|name| &rows[1][name]), ["ok", "", "", ""]);
}

#[test]
fn a_comparison_matches_along_a_declared_axis() {
    let report = strided(&STRIDES, 1);
    let doubled = |point: &Point| if point.key.axes["stride"] == "4 KiB" { 2.0 } else { 1.0 };
    let found = compared([side("a", &report, |_| 1.0), side("b", &report, doubled)]);
    let verdicts = Vec::from_iter(found.comparisons.iter().map(|point| point.verdict.to_string()));
    assert_eq!(verdicts, ["same", "faster", "same"]);
    says(&found.summary.concat(), "by 2.00x in strided-put put stride 4 KiB at 8 B");
    for format in PAGES {
        says(&shown(&found, format), "put stride 1 MiB");
    }
    says(&shown(&found, Format::Html), "strided-put: writes with gaps");
    let csv = shown(&found, Format::Csv);
    let last = csv.lines().map(|line| line.rsplit(',').next().unwrap());
    assert_eq!(Vec::from_iter(last), ["stride", "64 B", "4 KiB", "1 MiB"]);
}

#[test]
fn sides_that_each_keep_to_one_value_of_an_axis_are_set_against_each_other() {
    let narrow = side("narrow", &strided(&["64 B"], 3), |_| 1.0);
    let wide = side("wide", &strided(&["4 KiB"], 3), |_| 0.5);
    let found = compared([narrow, wide.clone()]);
    assert_eq!(found.objections(), ["wide is slower at 3 points."]);
    let table = shown(&found, Format::Table);
    says(&table, "stride (ignored in matching), wide 4 KiB");
    says(&table, "--param stride, narrow 64B --param stride, wide 4KiB");

    let found = compared([side("all", &strided(&STRIDES, 3), |_| 1.0), wide]);
    assert!(found.comparisons.iter().all(|point| point.key.axes["stride"] == "4 KiB"));
    assert_eq!((found.comparisons.len(), found.gaps.len()), (3, 6));
}

#[test]
fn a_launch_of_several_commands_has_all_their_summaries_and_params() {
    let mut other = strided(&["4 KiB"], 1);
    other.run.summaries = [("put-bw".into(), "writes".into())].into();
    let run = compare::join([strided(&["64 B"], 1), other.clone(), other]).run;
    assert_eq!(Vec::from_iter(run.summaries.keys()), ["put-bw", "strided-put"]);
    assert_eq!(run.params["stride"], "64B, 4KiB");
}

#[test]
fn slow_hosts_are_looked_for_at_each_value_of_an_axis() {
    let at = |stride: &str, factor: f64| {
        let mut points = all_pairs(4, 1, |_, _| factor).points;
        points.iter_mut().for_each(|p| p.key.axes = [("stride".into(), stride.into())].into());
        points
    };
    assert_eq!(blamed(&report_on(4, 1, [at("64 B", 1.0), at("4 KiB", 0.1)].concat())), [""; 0]);
}

#[test]
fn a_group_is_no_pair() {
    let one = report_on(4, 1, vec![of_group(0, 4, 5.0)]);
    for format in PAGES.into_iter().chain([Format::Junit]) {
        says(&rendered(&one, format), "sum, 4 ranks, group of PEs 0 to 3");
    }
    assert_eq!(csv_rows(&one)[0]["ranks"], "4");

    let wrong = Point { wrong_data: true, ..of_group(6, 2, 5.0).failed("a word is wrong") };
    let groups = vec![of_group(0, 2, 5.0), of_group(2, 2, 5.0), of_group(4, 2, 0.1), wrong];
    let mut several = report_on(8, 1, groups);
    let table = rendered(&several, Format::Table);
    says(&table, "GB/s over all groups");
    assert!(!table.contains("->") && !table.contains("origins down"), "{table}");
    assert_eq!(analyse(&several), Default::default());
    several.points.extend(all_pairs(8, 1, |_, _| 1.0).points);
    assert_eq!(blamed(&several), [""; 0]);
    says(&analyse(&several).not_compared.concat(), "4 points of groups, which are no links");
}

#[test]
fn a_group_matches_in_whatever_order_its_hosts_are() {
    let report = report_on(4, 1, vec![of_group(0, 4, 5.0)]);
    let mut shuffled = report.clone();
    shuffled.run.pes.iter_mut().for_each(|pe| pe.rank = (pe.rank + 1) % 4);
    let found = compared([side("a", &report, |_| 1.0), side("b", &shuffled, |_| 1.0)]);
    assert_eq!((found.comparisons.len(), found.gaps.len()), (1, 0));
}
