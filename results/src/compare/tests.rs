mod gate;
mod matching;
mod matrices;
mod ranking;

use rand::rngs::Xoshiro256PlusPlus as Random;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::render::{Format, Options, comparison};
use crate::{Key, Library, Path, Pe, Point, Report, Run, Status, Unit};

const SIZES: [u64; 4] = [8, 64, 512, 4096];

/// Launches of `put-bw` at [`SIZES`], each value within 1% of its entry in `values`.
fn side(name: &str, launches: usize, values: [f64; 4]) -> Side {
    let mut random = Random::seed_from_u64(name.bytes().map(u64::from).sum());
    let mut point = |(size_bytes, value): (u64, f64)| Point {
        key: Key {
            benchmark: "put-bw".into(),
            op: "put".into(),
            size_bytes,
            target: 1,
            memory: Some("host".into()),
            ..Key::default()
        },
        transport: "mpi".into(),
        path: Path::SharedMemory,
        status: Status::Ok,
        verified: true,
        value: Some(value * random.random_range(0.99..1.01)),
        ..Point::default()
    };
    let launch = |_| Report {
        complete: true,
        run: Run { tool: "linkgauge".into(), pes: vec![Pe::default(); 2], ..Run::default() },
        points: SIZES.into_iter().zip(values).map(&mut point).collect(),
        ..Report::default()
    };
    Side { name: name.into(), launches: (0..launches).map(launch).collect() }
}

fn flat(name: &str, launches: usize) -> Side {
    side(name, launches, [1.0; 4])
}

fn points(side: &mut Side) -> impl Iterator<Item = &mut Point> {
    side.launches.iter_mut().flat_map(|launch| &mut launch.points)
}

fn started(mut side: Side, time: impl Fn(f64) -> f64) -> Side {
    for (index, launch) in side.launches.iter_mut().enumerate() {
        launch.run.started = Some(time(index as f64));
    }
    side
}

fn campaign<const N: usize>(sides: [Side; N]) -> Comparison {
    compare(sides.into(), Order::Blocks, DEFAULT_THRESHOLD)
}

fn files<const N: usize>(sides: [Side; N]) -> Comparison {
    compare(sides.into(), Order::Unknown, DEFAULT_THRESHOLD)
}

fn verdicts(comparison: &Comparison) -> String {
    Vec::from_iter(comparison.comparisons.iter().map(|point| point.verdict.to_string())).join(" ")
}

#[track_caller]
fn says(texts: &[String], words: &str) {
    assert!(texts.iter().any(|text| text.contains(words)), "{words:?} is not in {texts:#?}");
}

fn shown(comparison: &Comparison, format: Format) -> String {
    let mut out = Vec::new();
    comparison::render(comparison, format, &Options::default(), &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn each_verdict_and_the_crossing() {
    let found = campaign([flat("a", 10), side("b", 10, [0.5, 0.8, 1.015, 2.0])]);
    // The third point does differ, but by less than anyone asked about.
    assert_eq!(verdicts(&found), "slower slower same faster");
    assert!(found.comparisons[2].ci_low.unwrap() > 1.0);
    let last = &found.comparisons[3];
    assert!(last.ci_low.unwrap() < 2.0 && 2.0 < last.ci_high.unwrap());
    assert!((last.candidate_level.value / last.baseline_level.value - last.speedup).abs() < 1e-12);
    says(&found.summary, "b beats a by 2.00x in put-bw put at 4 KiB.");
    says(&found.summary, "a beats b at 2 of 4 points, by 1.25x to 2.00x");
    says(&found.summary, "Of the rest, 1 point is the same within 3%.");
    says(&found.summary, "put-bw put at 8 B to 64 B");
    says(&found.summary, "cross: put-bw put between 64 B and 4 KiB, where b takes the lead");
    assert_eq!(found.objections(), ["b is slower at 2 points."]);
    assert_eq!((found.warnings, found.differences, found.gaps), (vec![], vec![], vec![]));
}

#[test]
fn a_shorter_latency_is_a_speedup() {
    let mut sides = [flat("a", 6), side("b", 6, [0.5; 4])];
    sides.iter_mut().flat_map(points).for_each(|point| point.unit = Unit::Microseconds);
    let found = campaign(sides);
    assert_eq!(verdicts(&found), "faster faster faster faster");
    assert!((found.comparisons[0].speedup - 2.0).abs() < 0.05);
    assert!(found.comparisons[0].ci_low.unwrap() > 1.9 && found.objections().is_empty());
}

#[test]
fn under_six_launches_there_is_only_a_ratio() {
    for (launches, why) in [(1, "one launch cannot"), (5, "5 launches cannot")] {
        for judge in [campaign, files] {
            let found = judge([flat("a", launches), side("b", launches, [1.0, 1.0, 9.0, 9.0])]);
            assert_eq!(verdicts(&found), ["inconclusive"; 4].join(" "));
            let point = &found.comparisons[3];
            assert!((point.speedup - 9.0).abs() < 0.2);
            assert_eq!((point.ci_low, point.more_launches), (None, Some(6 - launches)));
            says(&found.summary, why);
            says(&found.doubts(), "too few to show anything");
            assert_eq!(found.objections(), [""; 0]);
        }
    }
}

#[test]
fn open_points_are_settled_by_about_the_launches_asked_for() {
    let noisy = |launches| {
        let mut candidate = side("b", launches, [1.08; 4]);
        for (index, point) in points(&mut candidate).enumerate() {
            *point.value.as_mut().unwrap() *= [1.15, 1.0 / 1.15][index / 4 % 2];
        }
        campaign([flat("a", launches), candidate])
    };
    let first = noisy(10);
    says(&first.summary, "4 open points of b would need about");
    let more = first.comparisons.iter().map(|point| point.more_launches.unwrap()).max().unwrap();
    assert_eq!(verdicts(&noisy(10 + more.next_multiple_of(2))), ["faster"; 4].join(" "));
    assert_eq!(verdicts(&noisy(10 + more / 6 * 2)), ["inconclusive"; 4].join(" "));
}

#[test]
fn values_without_any_noise_get_finite_intervals() {
    let mut sides = ["a", "b", "c"].map(|name| started(flat(name, 6), |n| n));
    for (side, value) in sides.iter_mut().zip([0.1, 0.1, 0.2]) {
        points(side).for_each(|point| point.value = Some(value));
    }
    for found in [campaign(sides.clone()), files(sides)] {
        assert_eq!(verdicts(&found), "same same same same faster faster faster faster");
        assert!(found.comparisons.iter().all(|p| p.ci_high.unwrap() / p.ci_low.unwrap() < 1.001));
    }
}

#[test]
fn failed_and_missing_points_are_listed_and_shut_the_gate() {
    let mut candidate = side("b", 10, [2.0; 4]);
    let wrong = &mut candidate.launches[3].points[0];
    *wrong = wrong.clone().failed("word 7 is wrong");
    candidate.launches.iter_mut().for_each(|launch| launch.points.truncate(3));
    let found = campaign([flat("a", 10), candidate]);
    assert_eq!(verdicts(&found), "faster faster faster");
    assert_eq!(found.comparisons[0].baseline_level.launches, 9);
    let gaps = found.gaps.iter().map(|gap| (gap.key.size_bytes, gap.status, gap.launches));
    assert_eq!(Vec::from_iter(gaps), [(8, GapKind::Failed, 1), (4096, GapKind::Missing, 10)]);
    says(&found.objections(), "b failed at 1 point");
    says(&found.objections(), "than the baseline at 2 points");
    for format in [Format::Table, Format::Markdown, Format::Csv, Format::Json] {
        let text = shown(&found, format);
        assert!(text.contains("word 7 is wrong") && text.contains("missing"), "{text}");
    }
}

#[test]
fn a_gap_names_the_pair_that_has_it() {
    let mut sides = [flat("a", 6), flat("b", 6)];
    for launch in sides.iter_mut().flat_map(|side| &mut side.launches) {
        launch.points[3].key.target = 2;
    }
    sides[1].launches[0].points.truncate(3);
    let line = "b, missing in 1 of 6 launches: put-bw put PE 0 -> 2 at 4 KiB";
    assert!(shown(&campaign(sides), Format::Table).contains(line));
}

#[test]
fn the_gate_is_shut_by_the_candidates_faults_and_not_the_baselines() {
    let objections = |spoil: fn(&mut Report), spoilt: usize| {
        let mut sides = [flat("a", 8), flat("b", 8)];
        spoil(&mut sides[spoilt].launches[0]);
        campaign(sides).objections()
    };
    let faults: [fn(&mut Report); 5] = [
        |launch| launch.complete = false,
        |launch| *launch = Report::default(),
        |launch| drop(launch.points.pop()),
        |launch| launch.points[0].value = Some(f64::NAN),
        |launch| launch.points[0] = launch.points[0].clone().waived("no GPU"),
    ];
    for fault in faults {
        assert_eq!((objections(fault, 0).len(), objections(fault, 1).is_empty()), (0, false));
    }
    let dead = Side { name: "a".into(), launches: vec![Report::default(); 8] };
    says(&campaign([dead, flat("b", 8)]).doubts(), "no point in common");
}

#[test]
fn start_times_decide_on_pairing_and_the_warning() {
    let judge = |launches: usize, time: fn(f64) -> f64| {
        let found =
            files([started(flat("a", 8), |n| n), started(side("b", launches, [2.0; 4]), time)]);
        assert_eq!(verdicts(&found), ["faster"; 4].join(" "));
        (found.paired, found.warnings.iter().any(|warning| warning.contains("not interleaved")))
    };
    assert_eq!(judge(8, |n| n + if n % 2.0 == 0.0 { 0.3 } else { -0.3 }), (true, false));
    assert_eq!(judge(15, |n| n / 2.0 + 0.1), (false, false));
    assert_eq!(judge(8, |n| n + 100.0), (false, true));
    assert_eq!(judge(8, |n| 3.5 + n / 100.0), (false, true));
    says(&files([flat("a", 8), flat("b", 8)]).warnings, "may not have been interleaved");
}

#[test]
fn copies_of_one_launch_are_one_launch() {
    let copies = |side: Side| Side { launches: vec![side.launches[0].clone(); 10], ..side };
    let found = files([flat("a", 1), side("b", 1, [2.0; 4])].map(|s| copies(started(s, |n| n))));
    assert_eq!(verdicts(&found), ["inconclusive"; 4].join(" "));
    says(&found.warnings, "9 files repeated another launch");
}

#[test]
fn points_match_across_transports_and_memory() {
    let mut gpu = side("gpu", 6, [50.0; 4]);
    for point in points(&mut gpu) {
        point.transport = "nvshmem".into();
        point.key.memory = Some("gpu".into());
    }
    let found = campaign([flat("cpu", 6), gpu.clone()]);
    let differences = found.differences.iter().map(|d| format!("{} {:?}", d.what, d.values));
    let expected =
        [r#"transport ["mpi", "nvshmem"]"#, r#"memory (ignored in matching) ["host", "gpu"]"#];
    assert_eq!(
        (found.comparisons.len(), Vec::from_iter(differences)),
        (4, expected.map(Into::into).into())
    );
    // A side that measured both kinds is matched kind by kind.
    let both = flat("both", 6).launches.into_iter().zip(gpu.launches.clone());
    let both = Side { name: "both".into(), launches: both.map(|(a, b)| join([a, b])).collect() };
    assert_eq!(verdicts(&campaign([both, gpu])), "same same same same");
}

#[test]
fn work_that_a_launch_repeats_is_never_blended() {
    let twice = |name: &str, second: f64| {
        let parts = flat(name, 6).launches.into_iter().zip(side(name, 6, [second; 4]).launches);
        Side { name: name.into(), launches: parts.map(|(a, b)| join([a, b])).collect() }
    };
    let found = campaign([twice("a", 8.0), twice("b", 4.0)]);
    assert_eq!(verdicts(&found), "same same same same slower slower slower slower");
}

#[test]
fn a_setting_that_did_not_change_the_path_is_called_out() {
    let mut candidate = flat("tcp", 6);
    for (index, Report { run, .. }) in candidate.launches.iter_mut().enumerate() {
        run.environment.insert("OMPI_MCA_btl".into(), "self,tcp".into());
        run.environment.insert("SLURM_STEP_ID".into(), index.to_string());
        run.libraries.push(Library { name: "MPI".into(), version: "5".into(), path: "/m".into() });
        run.arguments = vec!["--output".into(), "tcp.jsonl".into(), "--label=tcp".into()];
    }
    let found = campaign([flat("a", 6), candidate.clone()]);
    says(&found.warnings, "differ in OMPI_MCA_btl, yet both used the same path, shared-memory");
    let differences = found.differences.iter().map(|difference| &*difference.what);
    assert_eq!(Vec::from_iter(differences), ["MPI library", "OMPI_MCA_btl", "SLURM_STEP_ID"]);
    for (detail, warned) in [("osc=sm; no packets sent", true), ("osc=rdma", false)] {
        let mut sides = [flat("a", 6), candidate.clone()];
        points(&mut sides[0]).for_each(|point| point.path_detail = "osc=sm".into());
        points(&mut sides[1]).for_each(|point| point.path_detail = detail.into());
        assert_eq!(campaign(sides).warnings.len(), usize::from(warned), "{detail}");
    }
    points(&mut candidate).for_each(|point| point.path = Path::Network);
    assert_eq!(campaign([flat("a", 6), candidate.clone()]).warnings, [""; 0]);
    candidate.launches[2].points[0].path = Path::SharedMemory;
    candidate.launches[2].run.tool = "OSU".into();
    let warnings = campaign([flat("a", 6), candidate]).warnings;
    says(&warnings, "tcp is not one configuration");
    says(&warnings, "different tools (linkgauge, OSU)");
}

#[test]
fn hosts_differ_in_what_both_sides_have_recorded() {
    let on = |name: &str, kernel: &str, mtus: [u32; 2]| {
        let nic = |(number, mtu)| crate::setup::Nic {
            name: format!("{name}{number}"),
            kind: "Ethernet".into(),
            mtu: Some(mtu),
            addressed: true,
            ..Default::default()
        };
        let setup = crate::setup::HostSetup {
            kernel: Some(kernel.into()),
            nics: mtus.into_iter().enumerate().map(nic).collect(),
            ..Default::default()
        };
        let mut side = flat(name, 6);
        side.launches.iter_mut().for_each(|launch| launch.run.host_setups = vec![setup.clone()]);
        side
    };
    let differences = |other: Side| {
        let found = campaign([on("a", "6.1", [9000; 2]), other]).differences.into_iter();
        Vec::from_iter(found.map(|one| format!("{}: {}", one.what, one.values.join(" | "))))
    };
    let expected = ["host kernel: 6.1 | 6.8", "host Ethernet MTU: 9000 | 1500 (b1), 9000 (b0)"];
    assert_eq!(differences(on("b", "6.8", [9000, 1500])), expected);
    assert_eq!(differences(on("b", "6.1", [9000; 2])), [""; 0]);
    assert_eq!(differences(flat("released", 6)), [""; 0]);
}

#[test]
fn a_whole_sweep_fits_on_a_screen_and_names_stay_text() {
    let sweep = |name: &str, scale: f64| {
        let mut whole = side(name, 10, [scale; 4]);
        let like = whole.launches.clone();
        for (launch, like) in whole.launches.iter_mut().zip(like) {
            let point = |index: usize| {
                let mut point = like.points[index % 4].clone();
                point.key.op = format!("op{}", index / 20);
                point.key.size_bytes = 8 << (index % 20);
                point
            };
            launch.points = (0..260).map(point).collect();
        }
        whole
    };
    let found = campaign([sweep("=a|<b>", 1.0), sweep("\x1b[2J", 2.0)]);
    let table = shown(&found, Format::Table);
    assert!(table.lines().count() < 40 && table.lines().all(|line| line.len() <= 110), "{table}");
    assert!(table.matches('+').count() > 260 && !table.contains('\x1b'));
    assert!(shown(&found, Format::Markdown).contains(r"=a\|\<b>"));
    let csv = shown(&found, Format::Csv);
    assert_eq!((csv.lines().count(), csv.matches(",'=a|<b>,").count()), (261, 260));
    let json: serde_json::Value = serde_json::from_str(&shown(&found, Format::Json)).unwrap();
    let first = &json["comparisons"][0];
    assert_eq!([&first["baseline"], &first["op"], &first["verdict"]], ["=a|<b>", "op0", "faster"]);
    assert!(first["ci_low"].as_f64() < first["speedup"].as_f64() && first["size_bytes"] == 8);
}
