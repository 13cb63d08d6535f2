//! `send-bw` and `send-lat`.

use std::process::Command;
use std::time::Duration;

use linkgauge_tests::{Execute, Hosts, Mpi, c_library, linkgauge, on_both_mpis};
use serde_json::Value;

use crate::points::{QUICKLY, assert_measured, points, text, wire_rate};

const BOTH: &str = "run send-bw send-lat -b 3 -e 300K -f 300";
pub const FOR_GIGABYTES: Duration = Duration::from_secs(600);
pub const SPOIL: &str = include_str!("../shims/spoil.c");

fn in_every_pattern(mpi: &Mpi, transport: &str) {
    for (flags, pairs) in [("", 1), ("--cache origin", 1), ("--bidir", 1), ("--np 3 --incast", 2)] {
        let mut run = mpi.alone(&format!("{BOTH} --transport {transport} {flags} {QUICKLY}"));
        assert_measured(&run.finish().exits(0).json(), 6 * pairs, "shared-memory");
    }
}

on_both_mpis! {
    fn messages_of_mpi_arrive_in_every_pattern(mpi) {
        in_every_pattern(mpi, "mpi");
    }
}

#[test]
fn messages_of_ucx_arrive_in_every_pattern() {
    let Some(mpi) = Mpi::open_mpi() else { return };
    in_every_pattern(mpi, "ucx");
}

#[test]
fn they_run_beside_one_sided_work_and_are_waived_where_there_are_none() {
    let mixed = format!("run put-bw send-bw -b 8 -e 8 {QUICKLY}");
    assert_measured(&linkgauge(&mixed).finish().exits(0).json(), 2, "shared-memory");
    let report = linkgauge(&format!("{mixed} --transport shm")).finish().exits(0).json();
    assert_eq!(text(&points(&report)[1], "reason"), "this transport has no two-sided messages");
}

#[test]
fn one_flipped_bit_in_any_timed_message_shows() {
    let Some(mpi) = Mpi::open_mpi() else { return };
    let over_tcp = [("OMPI_MCA_pml", "ob1"), ("OMPI_MCA_btl", "self,tcp")];
    for (benchmark, rank, variables) in [
        ("send-bw", 0, &[][..]),
        ("send-bw", 0, &over_tcp),
        ("send-lat", 0, &[]),
        ("send-lat", 1, &over_tcp),
    ] {
        let mut run = mpi
            .alone(&format!("run {benchmark} --transport mpi -b 4K -e 4K -n 200 -w 0 {QUICKLY}"));
        run.env("LD_PRELOAD", mpi.shim("shims/garbled.c")).env("GARBLE", format!("{rank} 240 9"));
        let report = run.envs(variables.to_vec()).finish().exits(1).json();
        let point = &points(&report)[0];
        let way = format!("PE {rank} -> PE {}: wrong data", 1 - rank);
        assert!(point["wrong_data"] == true && text(point, "reason").contains(&way), "{point}");
    }
}

#[test]
fn a_latency_between_hosts_is_that_of_blocking_calls() {
    let Some((mpi, mut hosts)) = Mpi::open_mpi().zip(Hosts::new(2)) else { return };
    let preload = format!("-x LD_PRELOAD={}", mpi.shim("shims/blocking.c").display());
    for (ranks_each, flags, exit) in
        [(1, "", 0), (2, "--pairs halves --concurrent", 0), (1, "--bidir", 1)]
    {
        hosts.ranks_each = ranks_each;
        let run = format!("run send-lat --transport mpi -b 4K -e 4K -n 3 {flags} {QUICKLY}");
        hosts.mpirun(mpi, &preload, &run).finish().exits(exit);
    }
}

/// `run` gives the command for some arguments, on a library whose sends go through `spoil.c`.
/// The slots of a latency are `spacing` apart.
pub fn assert_spoiled_messages_show(spacing: u64, run: impl Fn(&str) -> Command) {
    // The audit has five messages, so number 15 fills slot 9 of the first sample.
    for (benchmark, spacing) in [("send-bw", 4096), ("send-lat", spacing)] {
        for (how, byte) in [("flip", 1000), ("lose", 0), ("swap", 0)] {
            let mut run = run(&format!("{benchmark} -b 4K -e 4K -n 20 -w 0"));
            let report = run.env("SPOIL", format!("{how} 15")).finish().exits(1).json();
            let point = &points(&report)[0];
            let place = format!(": wrong data at offset {}:", 9 * spacing + byte);
            let is_named = text(point, "reason").contains(&place);
            assert!(point["wrong_data"] == true && is_named, "{how}: {point}");
        }
    }
}

#[test]
fn a_flipped_lost_or_swapped_message_of_ucx_shows() {
    let folder = tempfile::tempdir().unwrap();
    let shim = folder.path().join("garbled.so");
    let source = [SPOIL, include_str!("../shims/garbled_ucx.c")].concat();
    let Some((mpi, ())) = Mpi::open_mpi().zip(c_library(&source, &shim)) else { return };
    assert_spoiled_messages_show(4096 + 64, |arguments| {
        let mut run = mpi.alone(&format!("run {arguments} --transport ucx {QUICKLY}"));
        run.env("LD_AUDIT", &shim).env("OMPI_MCA_pml", "ob1");
        run
    });
}

on_both_mpis! {
    #[ignore = "it takes 10 GiB of memory"]
    fn a_message_past_2_gib_is_one_message_and_is_checked_to_its_end(mpi) {
        let size = (1_u64 << 31) + 4096;
        let offset = size - 8;
        for benchmark in ["send-bw", "send-lat"] {
            let arguments =
                format!("run {benchmark} --transport mpi -b {size} -e {size} -n 1 -w 0 {QUICKLY}");
            let report = mpi.alone(&arguments).start().finish_within(FOR_GIGABYTES).exits(0).json();
            assert_measured(&report, 1, "shared-memory");
            let mut run = mpi.alone(&arguments);
            run.env("LD_PRELOAD", mpi.shim("shims/garbled.c"));
            run.env("GARBLE", format!("0 2 {offset} {size}"));
            let ended = run.start().finish_within(FOR_GIGABYTES);
            ended.exits(1).prints(&format!("PE 0 -> PE 1: wrong data at offset {offset}:"));
        }
    }
}

fn on_hosts(hosts: &Hosts, mpi: &Mpi, arguments: &str) -> Value {
    hosts.mpirun(mpi, "", &format!("run {arguments} --format json")).finish().exits(0).json()
}

#[test]
fn no_rate_or_sum_is_above_a_shaped_link() {
    let Some((mpi, hosts)) = Mpi::open_mpi().zip(Hosts::new(3)) else { return };
    hosts.shape("100mbit");
    for flags in ["--transport mpi", "--transport ucx", "--transport mpi --incast"] {
        let report = on_hosts(&hosts, mpi, &format!("send-bw -b 32K -e 32K {flags}"));
        assert_measured(&report, points(&report).len().max(1), "network");
        let sum: f64 = points(&report).iter().map(wire_rate).sum();
        assert!((60.0..=103.0).contains(&sum), "{sum} Mbit/s with {flags}");
    }
}

#[test]
fn a_latency_is_half_the_round_trip() {
    let Some((mpi, mut hosts)) = Mpi::open_mpi().zip(Hosts::new(2)) else { return };
    hosts.delay(2, Duration::from_millis(10));
    let report = on_hosts(&hosts, mpi, "send-lat -b 8 -e 8 -n 1 --transport mpi");
    let point = &points(&report)[0];
    for figure in [&point["value"], &point["singles"]["p50"]] {
        assert!((10e3..20e3).contains(&figure.as_f64().unwrap()), "{point}");
    }
}

#[test]
fn the_total_of_several_pairs_is_that_of_their_link() {
    let Some((mpi, mut hosts)) = Mpi::open_mpi().zip(Hosts::new(2)) else { return };
    hosts.ranks_each = 2;
    hosts.shape("100mbit");
    let arguments = "run send-bw -b 32K -e 32K --pairs halves --concurrent --transport mpi";
    let table = hosts.mpirun(mpi, "", arguments).finish().exits(0).stdout;
    let rows = table.lines().map(|line| Vec::from_iter(line.split_whitespace()));
    let total = rows.into_iter().find(|row| row.starts_with(&["host1", "host2", "32", "KiB", "2"]));
    let value: f64 = total.unwrap_or_else(|| panic!("{table}"))[5].parse().unwrap();
    assert!((60.0..=103.0).contains(&wire_rate(&serde_json::json!({"value": value}))), "{table}");
}
