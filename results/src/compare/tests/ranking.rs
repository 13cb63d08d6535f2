//! The ranking of configurations that were all launched alike.

use super::*;

fn best(comparison: &Comparison) -> Vec<&str> {
    let best = comparison.tuning.ranking.iter().filter(|rank| rank.best);
    best.map(|rank| &*rank.configuration).collect()
}

fn four(launches: usize) -> [Side; 4] {
    let speeds = [("a", 1.0), ("b", 2.0), ("c", 2.02), ("d", 0.5)];
    speeds.map(|(name, speed)| side(name, launches, [speed; 4]))
}

#[test]
fn the_best_and_its_equals_come_first_in_one_sentence_each() {
    for found in [campaign(four(10)), files(four(10))] {
        assert_eq!(best(&found), ["c", "b"]);
        let first = &found.tuning.ranking[0];
        assert!(first.ci_low < Some(2.02) && first.ci_high > Some(2.02), "{first:?}");
        assert!(found.summary[0].starts_with("c is among the best of 4 configurations, at 2.0"));
        assert_eq!(found.summary[1..], ["b cannot be told from it."]);
        let json: serde_json::Value = serde_json::from_str(&shown(&found, Format::Json)).unwrap();
        let last = &json["ranking"][3];
        assert!(
            last["configuration"] == "d"
                && last["best"] == false
                && last["ci_high"].as_f64() < Some(0.6)
        );
    }
}

#[test]
fn shorter_latencies_rank_higher() {
    let mut sides = four(10);
    sides.iter_mut().flat_map(points).for_each(|point| point.unit = Unit::Microseconds);
    assert_eq!(best(&campaign(sides)), ["d"]);
}

#[test]
fn too_few_launches_name_no_winner() {
    let found = campaign(four(5));
    assert_eq!(best(&found).len(), 4);
    says(&found.summary, "c leads, which is inconclusive");
}

#[test]
fn a_configuration_that_ever_failed_is_never_the_best() {
    let mut sides = four(10);
    for side in &mut sides[1..3] {
        side.launches[7].points[0] = side.launches[7].points[0].clone().failed("word 7 is wrong");
    }
    let found = campaign(sides);
    assert_eq!(best(&found), ["a"]);
    says(&found.summary, "c, b failed in 1 launch, and cannot be recommended");
}

#[test]
fn a_sweep_that_stopped_early_gains_nothing_by_it() {
    let mut sides = [side("a", 10, [9.0, 9.0, 1.0, 1.0]), side("b", 10, [8.0; 4]), flat("c", 10)];
    sides[1].launches.iter_mut().for_each(|launch| launch.points.truncate(2));
    let found = campaign(sides);
    assert_eq!((best(&found), found.tuning.ranked_points), (vec!["a"], 2));
    says(&found.notes, "leaves out the points that some launches lack");
}

#[test]
fn the_lines_to_paste_are_the_winners_and_an_idle_setting_is_named() {
    let recipe = |setting: &str| Recipe {
        settings: vec![setting.into()],
        paste: vec![format!("export {setting}"), "x ".repeat(80)],
    };
    let design = Design { recipes: ["A=1", "B=1", "C=1"].map(recipe).into(), ..Design::default() };
    let sides = vec![flat("a", 10), side("b", 10, [2.0; 4]), flat("c", 10)];
    let found = compare_campaign(sides, Order::Blocks, DEFAULT_THRESHOLD, design);
    assert_eq!(found.idle_settings, ["C=1"]);
    for format in [Format::Table, Format::Markdown, Format::Html] {
        let text = shown(&found, format);
        assert!(text.contains("export B=1\n") && text.contains(&"x ".repeat(80)), "{text}");
    }
}

#[test]
fn pooled_launches_keep_a_failure_of_any_of_them() {
    let mut launches = side("a", 6, [2.0; 4]).launches;
    launches[4].points[1] = launches[4].points[1].clone().failed("word 7 is wrong");
    launches.iter_mut().for_each(|launch| launch.points[0].algbw = Some(1.0));
    let whole = pooled(launches);
    assert_eq!(whole.points[0].algbw, Some(1.0));
    assert!(whole.points[0].ci_low < Some(2.0) && whole.points[0].ci_high > Some(2.0));
    assert_eq!(whole.points[1].reason.as_deref(), Some("in 1 of 6 launches: word 7 is wrong"));
    assert_eq!((whole.points.len(), whole.status()), (4, Status::Failed));
}
