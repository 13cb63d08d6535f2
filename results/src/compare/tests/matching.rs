//! Pairs matched by host, and what is said to differ.

use bench_defs::request::Cache;

use super::*;

/// A launch for each string, whose letters are the ranks' hosts. Each PE has a speed of its own,
/// and every ordered pair, every pair both ways at once and every PE alone is measured.
fn placed(name: &str, placements: &[&str]) -> Side {
    let mut side = flat(name, placements.len());
    for (launch, hosts) in side.launches.iter_mut().zip(placements) {
        let hosts = hosts.as_bytes();
        let pe = |rank: usize| Pe {
            rank: rank as u32,
            host: char::from(hosts[rank]).into(),
            ..Pe::default()
        };
        launch.run.pes = (0..hosts.len()).map(pe).collect();
        let speed = |rank: usize| {
            let local_rank = hosts[..rank].iter().filter(|&&host| host == hosts[rank]).count();
            f64::from(hosts[rank] - b'a' + 1).powi(3) * (1 + local_rank) as f64
        };
        let like = launch.points[0].clone();
        launch.points.clear();
        for (origin, target) in (0..hosts.len()).flat_map(|a| (0..hosts.len()).map(move |b| (a, b)))
        {
            let mut add = |bidir: bool, value: f64| {
                let mut point =
                    Point { value: like.value.map(|noise| noise * value), ..like.clone() };
                point.key =
                    Key { origin: origin as u32, target: target as u32, bidir, ..point.key };
                launch.points.push(point);
            };
            add(false, speed(origin) * speed(target).sqrt());
            if origin < target {
                add(true, speed(origin) + speed(target));
            }
        }
    }
    side
}

fn difference<'a>(found: &'a Comparison, what: &str) -> &'a [String] {
    found.differences.iter().find(|d| d.what == what).map_or(&[], |d| &d.values)
}

#[test]
fn pairs_match_by_host_in_any_order() {
    for (baseline, candidate, points) in [
        (["abc"; 6], ["cab"; 6], 12),
        (["aabb"; 6], ["baba"; 6], 22),
        (["ab", "ba", "ab", "ab", "ba", "ab"], ["ba", "ba", "ab", "ba", "ab", "ab"], 5),
    ] {
        let found = campaign([placed("x", &baseline), placed("y", &candidate)]);
        assert_eq!(verdicts(&found), vec!["same"; points].join(" "), "{candidate:?}");
        assert_eq!(found.gaps, []);
        says(&found.notes, "matched by host");
    }
    let fewer = campaign([placed("x", &["aabb"; 6]), placed("y", &["ab"; 6])]);
    assert_eq!(verdicts(&fewer), ["same"; 5].join(" "));
    let mut one_way = [placed("x", &["ab"; 6]), placed("y", &["ba"; 6])];
    for launch in one_way.iter_mut().flat_map(|side| &mut side.launches) {
        launch.points.retain(|point| point.key.origin < point.key.target && !point.key.bidir);
    }
    let one_way = campaign(one_way);
    assert_eq!(one_way.objections(), [""; 0]);
    says(&one_way.doubts(), "no point in common");
    let elsewhere = campaign([placed("x", &["ab"; 6]), placed("y", &["ca"; 6])]);
    assert_eq!((elsewhere.comparisons.len(), elsewhere.notes.len()), (5, 0));
}

#[test]
fn a_fact_that_varies_within_a_side_is_stated() {
    let mut candidate = placed("y", &["ab", "cd", "ab", "ab", "cd", "ab"]);
    let odd = &mut candidate.launches[4];
    odd.run.environment.insert("UCX_RNDV_THRESH".into(), "8k".into());
    odd.run.libraries.push(Library {
        name: "UCX".into(),
        version: "1.16".into(),
        path: "/u".into(),
    });
    odd.run.arguments = vec!["--window".into(), "2".into()];
    for point in &mut odd.points {
        point.path = Path::Network;
        point.settings.window = Some(2);
    }
    let mut baseline = placed("x", &["ab"; 6]);
    baseline.launches.iter_mut().for_each(|launch| launch.run.arguments = vec!["run".into()]);
    let found = campaign([baseline, candidate]);
    assert_eq!(difference(&found, "hosts"), ["a, b", "a, b in 4 launches; c, d in 2 launches"]);
    assert_eq!(difference(&found, "path")[1], "shared-memory in 5 launches; network in 1 launch");
    for (what, value) in [
        ("UCX_RNDV_THRESH", "8k"),
        ("UCX library", "1.16 /u"),
        ("window", "2"),
        ("arguments", "--window 2"),
    ] {
        assert_eq!(difference(&found, what)[1], format!("- in 5 launches; {value} in 1 launch"));
    }
}

#[test]
fn a_long_list_is_shown_from_where_it_differs() {
    let found = campaign([placed("x", &["abcdefghijk"]), placed("y", &["abcdefghijz"])]);
    assert_eq!(difference(&found, "hosts"), ["10 in common, then k", "10 in common, then z"]);
}

#[test]
fn a_variable_of_one_pe_is_a_difference() {
    let mut sides = [placed("x", &["ab"]), placed("y", &["ab"])];
    for side in &mut sides {
        side.launches[0].run.environment.insert("UCX_TLS".into(), "rc".into());
    }
    sides[1].launches[0].run.pes[1].environment.insert("UCX_TLS".into(), Some("tcp".into()));
    assert_eq!(difference(&campaign(sides), "UCX_TLS"), ["rc", "rc, tcp on PE 1 (b)"]);
}

#[test]
fn two_cache_settings_are_two_methods() {
    let with = |name: &str, path: Path, cache: Option<Cache>| {
        let mut side = flat(name, 6);
        for point in points(&mut side) {
            point.path = path;
            point.settings.cache = cache;
        }
        side
    };
    let target = || with("b", Path::SharedMemory, Some(Cache::Target));
    let found = campaign([with("log", Path::Unknown, None), target()]);
    assert_eq!(difference(&found, "cache"), ["origin", "target"]);
    says(&found.warnings, "different methods at 4 points");
    says(&found.warnings, "`--cache origin` gives the older method");
    says(&found.doubts(), "another --cache");
    for sides in [
        [with("log", Path::Unknown, None), with("b", Path::SharedMemory, Some(Cache::Origin))],
        [with("tcp", Path::Network, None), target()],
    ] {
        let found = campaign(sides);
        assert!(difference(&found, "cache").is_empty() && found.warnings.is_empty());
    }
}
