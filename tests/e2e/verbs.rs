//! `--transport verbs` on a stand-in library, which has small limits, several devices and faults.

use std::fs;
use std::process::Command;

use linkgauge_tests::{Execute, Hosts, Mpi, c_library, linkgauge};
use serde_json::Value;
use tempfile::TempDir;

use crate::messages::{SPOIL, assert_spoiled_messages_show};
use crate::points::{QUICKLY, assert_measured, ops_with, points, text};

const NATIVE: [&str; 5] = ["inc", "fetch_inc", "add", "fetch_add", "compare_swap"];

struct StandIn {
    mpi: &'static Mpi,
    folder: TempDir,
}

impl StandIn {
    fn new() -> Option<Self> {
        let stand_in = Self { mpi: Mpi::open_mpi()?, folder: TempDir::new().unwrap() };
        let library = stand_in.folder.path().join("libibverbs.so.1");
        c_library(&[SPOIL, include_str!("../shims/ibverbs.c")].concat(), &library)?;
        stand_in.add_device("card", 100, -1);
        Some(stand_in)
    }

    fn add_device(&self, name: &str, rate: u32, numa_node: i64) {
        let device = self.folder.path().join("devices").join(name);
        for (file, text) in [
            ("ports/1/rate", format!("{rate} Gb/sec")),
            ("device/numa_node", numa_node.to_string()),
        ] {
            fs::create_dir_all(device.join(file).parent().unwrap()).unwrap();
            fs::write(device.join(file), text).unwrap();
        }
    }

    /// Open MPI's own components cannot load beside it.
    fn under(&self, mut command: Command) -> Command {
        command.env("LD_LIBRARY_PATH", self.folder.path());
        command.env("DEVICES", self.folder.path().join("devices"));
        command.env("OMPI_MCA_mca_base_component_show_load_errors", "0");
        command
    }

    fn run(&self, arguments: &str) -> Command {
        self.under(self.mpi.alone(&format!("run --transport verbs {arguments} {QUICKLY}")))
    }

    /// The report of a run in which `fault` strikes at `offset`.
    #[track_caller]
    fn struck(&self, fault: &str, offset: u64, arguments: &str) -> Value {
        let mut run = self.run(arguments);
        run.env("FAULT", fault).env("OFFSET", offset.to_string()).finish().exits(1).json()
    }
}

fn reasons<'a>(report: &'a Value, status: &str) -> Vec<&'a str> {
    let matching = points(report).iter().filter(|point| point["status"] == status);
    matching.map(|point| text(point, "reason")).collect()
}

#[test]
fn windows_and_sizes_beyond_the_device_s_limits_are_carried_out() {
    let Some(verbs) = StandIn::new() else { return };
    let arguments = "put-bw get-bw -b 96 -e 10K -f 100 --window 100 -n 100";
    let report = verbs.run(arguments).finish().exits(0).json();
    assert_measured(&report, 4, "network");
    assert_eq!(points(&report)[0]["path_detail"], "InfiniBand over card:1; verbs rc/card:1");
    assert!(report["run"]["choices"].to_string().contains("send queues of 24"), "{report}");
}

#[test]
fn atomics_on_one_word_keep_their_order_over_several_queue_pairs_in_either_byte_order() {
    let Some(verbs) = StandIn::new() else { return };
    for (flags, order) in [("--contend", "native"), ("", "swapped")] {
        let mut run = verbs.run(&format!("atomic-bw -b 512 -e 512 --param queue-pairs=3 {flags}"));
        let report = run.env("ATOMICS", order).finish().exits(0).json();
        assert_eq!(ops_with(&report, "ok"), NATIVE);
        assert_eq!(ops_with(&report, "waived").len(), 8);
    }
}

#[test]
fn atomics_that_the_device_lacks_are_waived_with_the_cause() {
    let Some(verbs) = StandIn::new() else { return };
    let arguments = "atomic-lat put-lat -a add -b 8 -e 8";
    let report = verbs.run(arguments).env("ATOMICS", "none").finish().exits(0).json();
    assert_eq!(ops_with(&report, "ok"), ["put"]);
    assert!(reasons(&report, "waived")[0].starts_with("card:1 has no atomics"), "{report}");
    verbs.run("atomic-lat -a add --width 32").finish().exits(2).prints("only on 64 bits");
}

#[test]
fn every_pattern_runs_with_only_the_queue_pairs_of_one_set() {
    let Some(verbs) = StandIn::new() else { return };
    // The stand-in has 16 queue pairs for each PE, and all pairs of four PEs would need 24.
    for (pattern, count) in
        [("--pairs all", 12), ("--pairs ring --concurrent --bidir", 4), ("--incast", 3)]
    {
        let arguments = format!("put-bw -b 64 -e 64 --np 4 --param queue-pairs=4 {pattern}");
        assert_measured(&verbs.run(&arguments).finish().exits(0).json(), count, "network");
    }
}

#[test]
fn a_lost_misplaced_or_wrong_operation_is_caught() {
    let Some(verbs) = StandIn::new() else { return };
    let atomics = "atomic-bw -b 4K -e 4K -n 4 -w 0";
    // Word 400 lies beyond the audit, so only timed batches are struck.
    for fault in ["drop", "misplace", "repeat"] {
        assert_eq!(ops_with(&verbs.struck(fault, 3200, atomics), "failed"), NATIVE, "{fault}");
    }
    let fetching = ["fetch_inc", "fetch_add", "compare_swap"];
    assert_eq!(ops_with(&verbs.struck("fetch", 3200, atomics), "failed"), fetching);
    for fault in ["drop", "misplace"] {
        let report = verbs.struck(fault, 300, "put-bw get-bw put-lat get-lat -b 100 -e 100");
        let failed = reasons(&report, "failed");
        let is_found = |reason: &&str| reason.contains("wrong data at offset 296");
        assert!(failed.len() == 4 && failed.iter().all(is_found), "{failed:?}");
    }
}

#[test]
fn messages_beyond_the_device_s_limits_arrive_in_every_pattern() {
    let Some(verbs) = StandIn::new() else { return };
    let work = "send-bw send-lat -b 96 -e 10K -f 100 -n 100 --window 100";
    for (flags, pairs) in [("--param queue-pairs=3", 1), ("--bidir", 1), ("--np 3 --incast", 2)] {
        let report = verbs.run(&format!("{work} {flags}")).finish().exits(0).json();
        assert_measured(&report, 4 * pairs, "network");
    }
}

#[test]
fn a_flipped_lost_or_swapped_message_is_caught() {
    let Some(verbs) = StandIn::new() else { return };
    assert_spoiled_messages_show(4096, |arguments| verbs.run(arguments));
}

#[test]
fn a_failed_or_missing_completion_fails_the_point_in_words() {
    let Some(verbs) = StandIn::new() else { return };
    let report = verbs.struck("error", 3200, "atomic-bw put-lat -a fetch_add -b 2K -e 8K");
    let [first, later] = reasons(&report, "failed")[..] else { panic!("{report}") };
    assert!(first.contains("ended with \"remote access error\""), "{first}");
    assert!(later.contains("broke earlier") && later.contains("remote access error"), "{later}");
    // The next benchmark has a new connection.
    assert_eq!(ops_with(&report, "ok"), ["fetch_add", "put"]);

    let report = verbs.struck("silence", 0, "put-lat -b 8 -e 8");
    assert!(reasons(&report, "failed")[0].contains("completed nothing in 10 s"), "{report}");
}

#[test]
fn auto_takes_verbs_between_hosts_unless_it_cannot_reach_or_has_none_of_the_atomics() {
    let Some(verbs) = StandIn::new() else { return };
    let Some(hosts) = Hosts::new(2) else { return };
    let run = |fault: &str, arguments: &str| {
        let flags = format!(
            "-H 10.77.0.1,10.77.0.2 --bind-to none -x LD_LIBRARY_PATH -x DEVICES -x FAULT={fault}"
        );
        let arguments = format!("run put-lat atomic-lat -b 8 -e 8 {arguments} {QUICKLY}");
        verbs.under(hosts.stock_mpirun(verbs.mpi, &flags, &arguments)).finish()
    };
    assert_eq!(run("none", "-a xor,add").exits(0).json()["run"]["transport"], "verbs");
    assert_eq!(run("none", "-a xor").exits(0).json()["run"]["transport"], "ucx");
    let why = "card:1 does not reach card:1 of PE 1: an operation ended with \\\"transport retry";
    assert_eq!(run("unreachable", "-a add").exits(0).prints(why).json()["run"]["transport"], "ucx");
    run("unreachable", "-a add --transport verbs").exits(1).prints(why);
}

#[test]
fn the_nearest_fast_port_is_chosen_unless_the_user_names_one() {
    let Some(verbs) = StandIn::new() else { return };
    let run = |flags: &str| verbs.run(&format!("put-lat -b 8 -e 8 {flags}")).finish();
    let route = |flags: &str| run(flags).exits(0).json()["points"][0]["route"].take();
    let node = run("").json()["run"]["pes"][0]["numa_nodes"][0].as_i64().unwrap();
    verbs.add_device("a_down", 400, node);
    verbs.add_device("b_slow", 25, node);
    verbs.add_device("far", 200, 999);
    verbs.add_device("near", 100, node);
    assert_eq!(route("")["devices"][0]["name"], "near:1");
    let named = route("--param device=far,b_slow:1 --param mtu=1K --param traffic-class=96");
    assert_eq!(named["devices"][0]["name"], "far:1");
    for (name, value) in [("target_port", "b_slow:1"), ("mtu", "1024"), ("traffic_class", "96")] {
        assert_eq!(named["connection"][name], value);
    }
    for (param, why) in [
        ("device=a_down", "is not among the active ports: b_slow:1, card:1, far:1, near:1"),
        ("gid=3", "is not among those of"),
        ("mtu=4K", "is more than the 2048"),
        ("mtu=1500", "must be 256, 512"),
    ] {
        run(&format!("--param {param}")).exits(64).says(why);
    }
    let auto = verbs.mpi.alone(&format!("run put-lat -b 8 -e 8 --param device=far {QUICKLY}"));
    verbs.under(auto).finish().exits(0).prints("--param device has no effect on shm");
}

#[test]
fn without_a_device_it_is_waived() {
    if fs::exists("/sys/class/infiniband").unwrap() {
        linkgauge_tests::skip_anywhere::<()>("this host may have an RDMA device");
        return;
    }
    let run = linkgauge(&format!("run put-lat -e 8 --transport verbs {QUICKLY}")).finish();
    run.exits(2).prints("libibverbs finds no InfiniBand or RoCE device");
}
