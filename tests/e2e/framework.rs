//! Benchmarks and transports in a crate outside the workspace, run by the stock launcher.

use std::fs;
use std::process::Command;

use linkgauge_tests::{
    Execute, Hosts, Mpi, command, launcher_path, linkgauge, need_root, outside_worker, repository,
};
use tempfile::TempDir;

use crate::points::{QUICKLY, assert_measured, points, text};

fn with_worker(name: &str, arguments: &str) -> Command {
    let mut command = linkgauge(arguments);
    command.arg("--worker").arg(outside_worker(name));
    command
}

fn strided(flags: &str) -> Command {
    with_worker("strided-put", &format!("run strided-put {flags} {QUICKLY}"))
}

#[test]
fn the_example_is_short_and_is_listed() {
    let source = fs::read_to_string(repository().join("worker/examples/strided-put.rs")).unwrap();
    assert!(source.lines().count() <= 150);
    let listed = with_worker("strided-put", "list").finish().exits(0).stdout;
    assert!(listed.contains("strided-put") && listed.contains("stride="), "{listed}");
    linkgauge("run strided-put").finish().exits(64).says("strided-put");
}

#[test]
fn the_example_verifies_on_every_cpu_transport() {
    for transport in ["shm", "mpi", "ucx"] {
        for flags in ["", "--bidir --cache origin", "--np 3 --incast"] {
            let mut run =
                strided(&format!("--transport {transport} --param stride=1000 -b 7 -f 10 {flags}"));
            let report = run.finish().exits(0).json();
            assert_eq!(points(&report).len(), if flags.contains("incast") { 6 } else { 3 });
            for point in points(&report) {
                assert!(
                    point["verified"] == true && point["axes"]["stride"] == "1000 B",
                    "{point}"
                );
                assert_eq!(
                    point["cache"],
                    if flags.contains("origin") { "origin" } else { "target" }
                );
            }
        }
    }
}

#[test]
fn the_example_catches_a_lost_put_and_one_that_spills_into_a_gap() {
    let Some(mpi) = Mpi::open_mpi() else { return };
    for (fault, offset) in [("drop", "offset 8192:"), ("overrun", "offset 8256:")] {
        let mut run = strided("--transport mpi -b 64 -e 64");
        run.env("LD_PRELOAD", mpi.shim("shims/unfaithful.c")).env("FAULT", fault);
        let report = run.env("OFFSET", "8192").env("VISIT", "1").finish().exits(1).json();
        let point = &points(&report)[0];
        assert!(point["wrong_data"] == true && text(point, "reason").contains(offset), "{point}");
    }
}

#[test]
fn the_examples_rate_and_path_are_right_on_a_network() {
    let Some((mpi, hosts)) = Mpi::open_mpi().zip(Hosts::new(2)) else { return };
    hosts.shape("100mbit");
    let worker = outside_worker("strided-put");
    let arguments = format!("run strided-put -b 4K -e 4K --worker {worker:?} --format json");
    let launcher = hosts.launcher(mpi, "--mca osc pt2pt");
    let mut run = command(&launcher[0], "");
    run.args(&launcher[1..]).arg(launcher_path()).args(linkgauge(&arguments).get_args());
    let report = run.finish().exits(0).json();
    assert_measured(&report, 1, "network");
    let megabits = points(&report)[0]["value"].as_f64().unwrap() * 8e3;
    assert!((50.0..=100.0).contains(&megabits), "{megabits}");
}

#[test]
fn the_stock_commands_read_the_examples_results() {
    let folder = TempDir::new().unwrap();
    let worker = outside_worker("strided-put");
    let config = |name| {
        format!("[[config]]\nname = '{name}'\nargs = '--transport {name}'\nworker = {worker:?}\n")
    };
    let arguments = "strided-put --param stride=2K -b 64 -e 128 --budget 0.002";
    let campaign =
        format!("run = ['{arguments}']\nlaunches = 2\n{}{}", config("shm"), config("mpi"));
    fs::write(folder.path().join("campaign.toml"), campaign).unwrap();
    let stock =
        |arguments: &str| linkgauge(arguments).current_dir(&folder).finish().exits(0).stdout;
    stock("campaign campaign.toml --output out");
    strided("--param stride=2K --output one.jsonl").current_dir(&folder).finish().exits(0);
    for command in ["show one.jsonl", "compare out"] {
        for format in ["table", "markdown", "csv", "html"] {
            let shown = stock(&format!("{command} --format {format}"));
            assert!(
                shown.contains("stride") && shown.contains("2 KiB"),
                "{command} {format}: {shown}"
            );
        }
    }
}

#[test]
fn a_bad_option_is_refused_and_an_impossible_point_waived() {
    strided("--param stride=2").finish().exits(64).says("--param stride must be from 8");
    strided("--param strife=64").finish().exits(64).says("stride");
    let report = strided("--param stride=64 -b 64 -e 128").finish().exits(0).json();
    assert_eq!(
        Vec::from_iter(points(&report).iter().map(|point| text(point, "status"))),
        ["ok", "waived"]
    );
}

#[test]
fn a_transport_of_ones_own_runs_what_it_has_and_waives_the_rest() {
    // A user may be forbidden to reach into processes that are not its children.
    let Some(()) = need_root() else { return };
    let arguments = format!("run put-bw get-lat atomic-lat -a add -e 2 --transport cma {QUICKLY}");
    let report = with_worker("cma", &arguments).finish().exits(0).json();
    let (atomic, transfers) = points(&report).split_last().unwrap();
    assert!(transfers.len() == 4 && transfers.iter().all(|point| point["verified"] == true));
    assert_eq!(
        (text(atomic, "status"), text(atomic, "reason")),
        ("waived", "this transport has no atomics")
    );
}

fn ring(flags: &str) -> Command {
    with_worker("ring", &format!("run ring --np 3 --transport shm {flags} {QUICKLY}"))
}

#[test]
fn a_group_gives_one_point_a_size_which_any_member_can_fail() {
    let report = ring("").finish().exits(0).json();
    assert_eq!(points(&report).len(), 2);
    assert!(points(&report).iter().all(|point| point["ranks"] == 3 && point["verified"] == true));
    ring("--param bug=short").finish().exits(1).says("wrong data at offset 56");
}

#[test]
fn a_benchmarks_own_mistakes_are_named_and_do_no_harm() {
    ring("--param bug=outside").finish().exits(1).says("does not fit the buffer");
    ring("--param bug=uneven").finish().exits(64).says("its PEs have different points");
    ring("--param bug=twice").finish().exits(64).says("twice");
    ring("--param bug=axis").finish().exits(64).says("does not declare its axis colour");
}
