//! Stray launches, printed digits and copies, and what the gate makes of them.

use super::*;

const DESIGNS: [fn([Side; 2]) -> Comparison; 2] = [campaign, files];

fn scale(launch: &mut Report, factor: f64) {
    launch.points.iter_mut().for_each(|point| *point.value.as_mut().unwrap() *= factor);
}

/// The exit code that the gate stands for, once each point is seen to agree with itself.
#[track_caller]
fn gate(found: &Comparison) -> u8 {
    for point in &found.comparisons {
        let ratio = point.candidate_level.value / point.baseline_level.value;
        let ratio = if point.unit == Unit::Microseconds { ratio.recip() } else { ratio };
        assert!((ratio / point.speedup - 1.0).abs() < 1e-9, "{point:?}");
        let Some((low, high)) = point.ci_low.zip(point.ci_high) else { continue };
        assert!([low, point.one_sided_low.unwrap(), point.speedup, high].is_sorted(), "{point:?}");
        if point.verdict != Verdict::Same {
            assert_eq!(point.verdict == Verdict::Slower, high < 1.0, "{point:?}");
            assert_eq!(point.verdict == Verdict::Faster, low > 1.0, "{point:?}");
        }
    }
    match (found.objections().is_empty(), found.doubts().is_empty()) {
        (false, _) => 3,
        (true, false) => 4,
        (true, true) => 0,
    }
}

#[test]
fn one_stray_launch_does_not_hide_that_all_are_slower() {
    for launches in 6..=10 {
        for (stray_side, factor) in [(1, 0.01), (1, 0.3), (1, 0.6), (0, 100.0), (0, 0.01)] {
            for judge in DESIGNS {
                let mut sides = [flat("a", launches), side("b", launches, [1.0 / 1.5; 4])];
                scale(&mut sides[stray_side].launches[2], factor);
                let found = judge(sides);
                // The candidate wins that block, and five blocks out of six are no 5% event.
                let undecidable =
                    found.paired && launches == 6 && (stray_side, factor) == (0, 0.01);
                let expected = if undecidable { 4 } else { 3 };
                assert_eq!(gate(&found), expected, "{launches} {stray_side} {factor} {found:#?}");
                assert!(undecidable || verdicts(&found) == ["slower"; 4].join(" "));
                says(&found.summary, "At 4 points, one launch of b or a lay far from the rest");
            }
        }
    }
}

#[test]
fn a_candidate_that_is_sometimes_far_slower_is_never_vouched_for() {
    for judge in DESIGNS {
        for (usual, bad_launches) in [(1.0, 3), (1.0, 1), (1.5, 3), (1.5, 1)] {
            let mut candidate = side("b", 10, [usual; 4]);
            candidate.launches[..bad_launches].iter_mut().for_each(|launch| scale(launch, 0.001));
            let found = judge([flat("a", 10), candidate]);
            assert_eq!((gate(&found), verdicts(&found)), (4, ["inconclusive"; 4].join(" ")));
            let overall = usual * 0.5f64.powi(bad_launches as i32);
            assert!((found.comparisons[0].speedup / overall - 1.0).abs() < 0.03);
            says(&found.doubts(), "may be 1.5 times slower or more at 4 points");
        }
        // A fall-back that costs little here may cost much elsewhere.
        let mut candidate = flat("b", 10);
        points(&mut candidate).take(12).for_each(|point| point.path = Path::Network);
        says(&judge([flat("a", 10), candidate]).doubts(), "path and set-up at 4 points");
    }
}

#[test]
fn the_gate_opens_for_the_same_speed_and_shuts_when_noise_could_hide_a_half() {
    for judge in DESIGNS {
        for launches in 6..=10 {
            let mut sides = [flat("a", launches), flat("b", launches)];
            assert_eq!(gate(&judge(sides.clone())), 0);
            scale(&mut sides[0].launches[1], 0.01);
            assert_eq!(gate(&judge(sides)), 0, "the baseline's bad launch is not b's fault");
        }
        // With 10 launches that alternate by this factor, the one-sided bound is factor^-0.61.
        for (factor, expected) in [(1.85, 0), (2.05, 4)] {
            let mut candidate = flat("b", 10);
            for (index, launch) in candidate.launches.iter_mut().enumerate() {
                scale(launch, [factor, 1.0 / factor][index % 2]);
            }
            assert_eq!(gate(&judge([flat("a", 10), candidate])), expected, "{factor}");
        }
    }
}

/// Launches that are told apart by their start times, with one latency printed to two decimals.
fn printed(name: &str, latency: f64) -> Side {
    let mut side = started(flat(name, 10), |n| n);
    for point in points(&mut side) {
        point.unit = Unit::Microseconds;
        point.value = Some(latency);
        point.resolution = Some(0.01);
    }
    side
}

#[test]
fn no_verdict_rests_on_rounding() {
    for judge in DESIGNS {
        for (old, new, verdict) in [
            (0.05, 0.06, Verdict::Inconclusive),
            (0.06, 0.05, Verdict::Inconclusive),
            (0.05, 0.05, Verdict::Inconclusive),
            (0.05, 0.07, Verdict::Slower),
            (5.0, 5.01, Verdict::Same),
        ] {
            let found = judge([printed("a", old), printed("b", new)]);
            gate(&found);
            let point = &found.comparisons[0];
            assert_eq!((point.verdict, point.more_launches), (verdict, None), "{old} {new}");
            let near = |end: Option<f64>, expected: f64| (end.unwrap() - expected).abs() < 1e-4;
            assert!(near(point.ci_low, (old - 0.005) / (new + 0.005)), "{point:?}");
            assert!(near(point.ci_high, (old + 0.005) / (new - 0.005)), "{point:?}");
            assert!(near(point.baseline_level.ci_low, old - 0.005), "{point:?}");
        }
    }
    says(&files([printed("a", 0.05), printed("b", 0.06)]).summary, "too few digits");
}

#[test]
fn copies_count_once_with_or_without_a_start_time() {
    let copies = |side: Side, of: usize| {
        let launches = side.launches[..of].iter().cycle().take(6).cloned().collect();
        Side { launches, ..side }
    };
    let launches = |found: Comparison| found.configurations[1].launches;
    for of in [1, 2] {
        assert_eq!(launches(files([flat("a", 6), copies(flat("b", 6), of)])), of);
        let dated = copies(started(flat("b", 6), |n| n), of);
        assert_eq!(launches(campaign([flat("a", 6), dated])), of);
    }
    // Real launches often agree in two digits.
    let mut coarse = printed("b", 0.05);
    coarse.launches.iter_mut().for_each(|launch| launch.run.started = None);
    assert_eq!(launches(files([flat("a", 6), coarse.clone()])), 1);
    coarse.launches[0].points[0].value = Some(0.06);
    assert_eq!(launches(files([flat("a", 6), coarse])), 10);
}

#[test]
fn the_median_of_an_even_number_lies_between_the_middle_two() {
    let mut sides = [flat("a", 6), flat("b", 6)];
    points(&mut sides[0]).for_each(|point| point.value = Some(1.0));
    points(&mut sides[1]).zip([1.0, 1.0, 2.0, 4.0].repeat(6)).for_each(|(p, v)| p.value = Some(v));
    says(&campaign(sides).summary, "2.00x to 4.00x (median 3.00x");
}
