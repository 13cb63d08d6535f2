//! The collectives, on MPI.

use std::time::Duration;

use linkgauge_tests::{Execute, Finished, Hosts, Mpi, linkgauge, on_both_mpis};
use serde_json::Value;

use crate::messages::FOR_GIGABYTES;
use crate::points::{QUICKLY, assert_measured, points, text, wire_rate};

const WITH_DATA: [&str; 5] = ["allreduce", "allgather", "reduce-scatter", "alltoall", "broadcast"];

fn number(point: &Value, field: &str) -> f64 {
    point[field].as_f64().unwrap()
}

on_both_mpis! {
    fn each_verifies_on_three_ranks_and_is_counted_as_in_nccl_tests(mpi) {
        for flags in ["", "--in-place --dtype int64", "--cache origin --dtype float64"] {
            let arguments = format!("run {} barrier --np 3 -b 100 -e 100K -f 1000 -n 3 {flags} {QUICKLY}", WITH_DATA.join(" "));
            let report = mpi.alone(&arguments).finish().exits(0).json();
            assert_measured(&report, 11, "shared-memory");
            let (barrier, others) = points(&report).split_last().unwrap();
            assert!(barrier["unit"] == "us" && barrier["ranks"] == 3, "{barrier}");
            for (point, factor) in others.iter().step_by(2).zip([4.0 / 3.0, 2.0 / 3.0, 2.0 / 3.0, 2.0 / 3.0, 1.0]) {
                let whole = if factor == 2.0 / 3.0 || !flags.is_empty() { 96.0 } else { 100.0 };
                assert_eq!(number(point, "size_bytes"), whole, "{point}");
                let algbw = whole / number(point, "time_us") / 1e3;
                assert!((number(point, "algbw") / algbw - 1.0).abs() < 1e-9, "{point}");
                assert!((number(point, "value") / algbw - factor).abs() < 1e-9, "{point}");
                assert!(point["singles"]["p50"].is_f64() && point["in_place"].is_null() != flags.contains("place"));
            }
        }
    }
}

fn garbled(garble: &str, arguments: &str) -> Option<Finished> {
    let mpi = Mpi::open_mpi()?;
    let mut run = mpi.alone(&format!("run {arguments} -b 4K -e 4K -w 0 {QUICKLY}"));
    Some(run.env("LD_PRELOAD", mpi.shim("shims/garbled.c")).env("GARBLE", garble).finish())
}

#[test]
fn one_flipped_bit_in_one_timed_call_names_the_rank_and_the_offset() {
    for collective in WITH_DATA {
        // The audit has three calls, so this is call 4 of the second sample.
        let Some(ended) = garbled("1 18 1032", &format!("{collective} -n 10")) else { return };
        let report = ended.exits(1).json();
        let point = &points(&report)[0];
        assert!(
            text(point, "reason").starts_with("PE 1, call 4: wrong data at offset 1032:"),
            "{point}"
        );
        assert_eq!(point["wrong_data"], true);
    }
}

on_both_mpis! {
    #[ignore = "it takes 8 GiB of memory, and wants 16 GiB free"]
    fn a_count_past_2_to_the_31_is_one_call_and_is_checked_to_its_end(mpi) {
        let size = 2 * ((1_u64 << 31) + 4096);
        let offset = size - 8;
        let arguments =
            format!("run broadcast --dtype float16 -b {size} -e {size} -n 1 -w 0 {QUICKLY}");
        let report = mpi.alone(&arguments).start().finish_within(FOR_GIGABYTES).exits(0).json();
        assert_measured(&report, 1, "shared-memory");
        let mut run = mpi.alone(&arguments);
        run.env("LD_PRELOAD", mpi.shim("shims/garbled.c"));
        run.env("GARBLE", format!("1 2 {offset} {size}"));
        let ended = run.start().finish_within(FOR_GIGABYTES);
        ended.exits(1).prints(&format!("PE 1, call 0: wrong data at offset {offset}:"));
    }
}

#[test]
fn a_barrier_that_does_not_wait_fails() {
    let Some(ended) = garbled("-1 1 0", "barrier") else { return };
    ended.exits(1).says("left the barrier before the last had entered");
}

#[test]
fn a_rank_that_is_steadily_late_is_named() {
    let Some((mpi, hosts)) = Mpi::open_mpi().zip(Hosts::new(3)) else { return };
    let flags =
        format!("-x LD_PRELOAD={} -x 'GARBLE=2 0 0'", mpi.shim("shims/garbled.c").display());
    let report = hosts
        .mpirun(mpi, &flags, "run allreduce -b 8 -e 8 -n 1 --format json")
        .finish()
        .exits(0)
        .json();
    let point = &points(&report)[0];
    assert!(point["warnings"].to_string().contains("PE 2 on host3 is steadily late"), "{point}");
    assert!(number(point, "time_us") >= 100e3, "{point}");
}

#[test]
fn the_rank_that_a_slow_barrier_lets_out_last_is_not_named() {
    let Some((mpi, mut hosts)) = Mpi::open_mpi().zip(Hosts::new(3)) else { return };
    (1..=3).for_each(|host| hosts.delay(host, Duration::from_millis(2)));
    let arguments = "run alltoall --sizes 64 -n 1 --format json";
    let report = hosts.mpirun(mpi, "", arguments).finish().exits(0).json();
    assert_measured(&report, 1, "network");
    let point = &points(&report)[0];
    assert!(!point["warnings"].to_string().contains("late"), "{point}");
}

#[test]
fn what_cannot_be_done_is_waived_or_refused_with_the_cause() {
    let reason = |arguments: &str| {
        let report = linkgauge(&format!("run {arguments} {QUICKLY}")).finish().exits(2).json();
        text(&points(&report)[0], "reason").to_owned()
    };
    assert_eq!(reason("allgather -b 4 -e 4"), "allgather of float32 on 2 PEs needs at least 8 B");
    assert_eq!(reason("allreduce -e 8 --dtype bfloat16"), "MPI has no sum of bfloat16");
    assert_eq!(reason("barrier --transport ucx"), "this transport has no collectives");
    linkgauge("run allreduce --groups rail").finish().exits(64).says("every PE alone");
    linkgauge("run allreduce --np 1").finish().exits(64);
}

#[test]
fn groups_are_hosts_or_rails_and_each_has_its_own_path() {
    let Some((mpi, mut hosts)) = Mpi::open_mpi().zip(Hosts::new(2)) else { return };
    hosts.ranks_each = 2;
    for (groups, ends) in [("host", [[0, 1], [2, 3]]), ("rail", [[0, 2], [1, 3]])] {
        let path = if groups == "host" { "shared-memory" } else { "network" };
        let arguments = format!("run alltoall -b 4K -e 4K -n 2 --groups {groups} {QUICKLY}");
        let report = hosts.mpirun(mpi, "", &arguments).finish().exits(0).json();
        assert_measured(&report, 2, path);
        let found = points(&report)
            .iter()
            .map(|point| ["origin", "target"].map(|end| number(point, end) as u32));
        assert_eq!(Vec::from_iter(found), ends);
    }
}

#[test]
fn a_rings_bus_bandwidth_is_not_above_its_links() {
    let Some((mpi, hosts)) = Mpi::open_mpi().zip(Hosts::new(3)) else { return };
    hosts.shape("100mbit");
    let ring = "--mca coll_tuned_use_dynamic_rules 1 --mca coll_tuned_allreduce_algorithm 4";
    let report =
        hosts.mpirun(mpi, ring, "run allreduce -b 1M -e 1M --format json").finish().exits(0).json();
    assert_measured(&report, 1, "network");
    assert!((60.0..=103.0).contains(&wire_rate(&points(&report)[0])), "{report}");
}
