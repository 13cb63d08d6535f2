//! `ping-pong-lat`.

use std::time::Duration;

use linkgauge_tests::{Execute, Hosts, Mpi, linkgauge, on_both_mpis};

use crate::points::{QUICKLY, assert_measured, points, text};

const SWEEP: &str = "run ping-pong-lat -b 3 -e 300K -f 300";

on_both_mpis! {
    fn each_put_is_sent_back_on_every_transport_of_a_host(mpi) {
        for transport in ["shm", "mpi", "ucx"] {
            let mut run = mpi.alone(&format!("{SWEEP} --pairs all --transport {transport} {QUICKLY}"));
            assert_measured(&run.finish().exits(0).json(), 6, "shared-memory");
        }
    }
}

#[test]
fn it_is_half_the_round_trip_of_a_network() {
    let Some((mpi, mut hosts)) = Mpi::open_mpi().zip(Hosts::new(2)) else { return };
    hosts.delay(2, Duration::from_millis(10));
    // MPI orders two puts only by waiting for the first, which is a round trip more.
    for (transport, trips) in [("ucx", 0.5), ("mpi", 1.5)] {
        let arguments = format!("run ping-pong-lat -e 8 -n 1 --transport {transport} {QUICKLY}");
        let report = hosts.mpirun(mpi, "--mca osc pt2pt", &arguments).finish().exits(0).json();
        assert_measured(&report, 1, "network");
        let measured = points(&report)[0]["value"].as_f64().unwrap() / 20e3;
        assert!((trips..trips * 1.9).contains(&measured), "{measured} on {transport}");
    }
}

#[test]
fn data_that_is_lost_on_either_way_shows() {
    let Some(mpi) = Mpi::open_mpi() else { return };
    // The answers of 8 bytes start so far into the origin's area.
    for (offset, words) in [(0, "wrong data at offset 0"), (1_081_344, "in the answer: wrong data")]
    {
        let mut run = mpi.alone(&format!("run ping-pong-lat -e 8 --transport mpi {QUICKLY}"));
        run.env("LD_PRELOAD", mpi.shim("shims/unfaithful.c"));
        run.env("FAULT", "drop").env("VISIT", "1").env("OFFSET", offset.to_string());
        let report = run.finish().exits(1).json();
        assert!(text(&points(&report)[0], "reason").contains(words), "{report}");
    }
}

#[test]
fn a_target_of_several_origins_is_waived() {
    let run = linkgauge(&format!("run ping-pong-lat -e 8 --bidir {QUICKLY}")).finish();
    assert!(text(&points(&run.exits(2).json())[0], "reason").contains("one peer at a time"));
}
