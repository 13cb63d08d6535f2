//! On links of a known rate and delay, the numbers are those of the link.
//!
//! A busy machine only lowers a rate, so the bounds from above are tight and those from below are not.

use std::time::Duration;

use linkgauge_tests::{Execute, Hosts, Mpi};
use serde_json::Value;

use crate::points::{assert_measured, points, wire_rate};

fn run(hosts: &Hosts, mpi: &Mpi, arguments: &str) -> Value {
    let arguments = format!("run {arguments} --format json");
    hosts.mpirun(mpi, "--mca osc pt2pt", &arguments).finish().exits(0).json()
}

#[test]
fn a_long_round_trip_does_not_empty_the_window() {
    let (Some(mpi), Some(mut hosts)) = (Mpi::open_mpi(), Hosts::new(2)) else { return };
    hosts.delay(2, Duration::from_millis(4));
    let report = run(&hosts, mpi, "put-bw get-bw atomic-bw -a add -b 24 -e 24 --transport ucx");
    assert_measured(&report, 3, "network");
    for (point, window) in points(&report).iter().zip([64, 64, 256]) {
        let operations =
            point["rounds_per_sample"].as_u64().unwrap() * if window == 256 { 3 } else { 1 };
        assert!(point["window"] == window && operations.is_multiple_of(window), "{point}");
        let in_a_round_trip = point["mops"].as_f64().unwrap() * 1e6 * 0.008;
        assert!((8.0..=window as f64).contains(&in_a_round_trip), "{point}");
    }
}

#[test]
fn the_window_shown_is_what_was_in_flight() {
    let (Some(mpi), Some(hosts)) = (Mpi::open_mpi(), Hosts::new(2)) else { return };
    let report = run(&hosts, mpi, "put-bw atomic-bw -a add -b 16 -e 16 -n 5");
    let windows: Vec<&Value> = points(&report).iter().map(|point| &point["window"]).collect();
    assert_eq!(windows, [5, 10]);
}

#[test]
fn the_origins_of_an_incast_add_up_to_the_port() {
    let (Some(mpi), Some(hosts)) = (Mpi::open_mpi(), Hosts::new(4)) else { return };
    hosts.shape("100mbit");
    let report = run(&hosts, mpi, "put-bw -b 16K -e 256K -f 16 --incast");
    for origins in points(&report).chunks(3) {
        let sum: f64 = origins.iter().map(wire_rate).sum();
        assert!((70.0..=103.0).contains(&sum), "{sum} Mbit/s in {origins:?}");
    }
}

#[test]
fn no_pair_that_runs_beside_another_is_above_its_link() {
    let (Some(mpi), Some(hosts)) = (Mpi::open_mpi(), Hosts::new(4)) else { return };
    hosts.shape("100mbit");
    let report = run(&hosts, mpi, "put-bw -b 128K -e 128K --window 2 --pairs ring --concurrent");
    assert_measured(&report, 4, "network");
    for point in points(&report) {
        assert!((60.0..=103.0).contains(&wire_rate(point)), "{point}");
    }
}

#[test]
fn each_direction_of_an_uneven_link_has_its_own_rate() {
    let (Some(mpi), Some(hosts)) = (Mpi::open_mpi(), Hosts::new(2)) else { return };
    hosts.shape_host(1, "50mbit", "400mbit");
    let report = run(&hosts, mpi, "put-bw -b 64K -e 64K --bidir");
    let point = &points(&report)[0];
    let [out, back] = &point["directions"].as_array().unwrap()[..] else { panic!("{point}") };
    assert_eq!((&out["origin"], &back["origin"]), (&0.into(), &1.into()));
    assert!((25.0..=51.5).contains(&wire_rate(out)), "{point}");
    assert!((150.0..=412.0).contains(&wire_rate(back)), "{point}");
    assert!((wire_rate(out) + wire_rate(back) - wire_rate(point)).abs() < 1e-6);
}
