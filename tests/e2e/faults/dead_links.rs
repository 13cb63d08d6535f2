//! A dead link costs a survey the pairs that cross it. It is named, and no rank is.

use std::time::Duration;

use linkgauge_tests::{Execute, Finished, Hosts, Mpi, on_both_mpis, share_cores, wait_until};
use serde_json::Value;

use super::points;

const SURVEY: &str =
    "run put-lat -b 8 -e 16 -n 5 --budget 0.01 --pairs all --timeout 3 --format json";
const LIMIT: Duration = Duration::from_secs(120);

fn bed(count: usize) -> Option<(&'static Mpi, Hosts)> {
    let (mpi, hosts) = Mpi::open_mpi().zip(Hosts::new(count))?;
    hosts.shape("200mbit");
    Some((mpi, hosts))
}

#[track_caller]
fn assert_names_the_link(ended: Finished, ends: &str) -> Value {
    let ended = ended.exits(1).says(&format!("without progress on the link between {ends}"));
    assert!(!ended.stderr.contains("waited for"), "{ended}");
    ended.json()
}

/// Of three hosts with `ranks_each`, and `sizes` points for each pair.
#[track_caller]
fn assert_only_the_dead_pairs_failed(ended: Finished, ranks_each: u64, sizes: u64) -> Value {
    let report = assert_names_the_link(ended.says("went on pair by pair"), "host2 and host3");
    let points = report["points"].as_array().unwrap();
    let ranks = 3 * ranks_each;
    assert_eq!(points.len() as u64, ranks * (ranks - 1) * sizes, "{report}");
    assert_eq!(report["complete"], true);
    for point in points {
        let hosts = ["origin", "target"].map(|end| point[end].as_u64().unwrap() / ranks_each);
        let is_dead = hosts == [1, 2] || hosts == [2, 1];
        assert_eq!(point["status"], if is_dead { "failed" } else { "ok" }, "{point}");
        assert_eq!(point["transport"], report["run"]["transport"], "{point}");
    }
    assert_eq!(report["run"]["pes"][ranks as usize - 1]["host"], "host3");
    report
}

#[test]
fn from_the_start_with_two_pes_on_each_host() {
    let _shared = share_cores();
    let Some((mpi, mut hosts)) = bed(3) else { return };
    hosts.ranks_each = 2;
    hosts.cut_between(2, 3, 0);
    let ended = hosts.mpirun(mpi, "", SURVEY).start().finish_within(LIMIT);
    assert_only_the_dead_pairs_failed(ended, 2, 2);
}

#[test]
fn under_way() {
    let _shared = share_cores();
    let Some((mpi, hosts)) = bed(3) else { return };
    let arguments = "run put-bw -b 256K -e 256K -n 8 -w 0 --pairs all --concurrent --timeout 3 \
                     --transport ucx --format json";
    let running = hosts.mpirun(mpi, "", arguments).start();
    wait_until("a point", || running.stderr().contains("put-bw").then_some(()));
    hosts.cut_between(2, 3, 0);
    assert_only_the_dead_pairs_failed(running.finish_within(LIMIT), 1, 1);
}

on_both_mpis! {
    fn over_mpi_a_job_that_linkgauge_started_is_started_again(mpi) {
        let _shared = share_cores();
        let Some(hosts) = Hosts::new(3) else { return };
        hosts.cut_between(2, 3, 0);
        let ended = hosts.alone(mpi, &format!("{SURVEY} --transport mpi")).start().finish_within(LIMIT);
        let report = assert_only_the_dead_pairs_failed(ended, 1, 2);
        assert_eq!(report["run"]["transport"], "mpi");
    }
}

#[test]
fn over_mpi_under_mpirun_the_link_is_named_and_nothing_goes_round_mpi() {
    let _shared = share_cores();
    let Some((mpi, hosts)) = bed(3) else { return };
    hosts.cut_between(2, 3, 0);
    let ended =
        hosts.mpirun(mpi, "", &format!("{SURVEY} --transport mpi")).start().finish_within(LIMIT);
    let report = assert_names_the_link(ended.says("MPI cannot give a pair up"), "host2 and host3");
    assert_eq!((points(&report, "ok").len(), &report["complete"]), (0, &false.into()));
}

#[test]
fn between_two_hosts_that_pass_only_small_packets() {
    let _shared = share_cores();
    let Some((mpi, hosts)) = bed(2) else { return };
    hosts.swallow_large_packets(2);
    let ended =
        hosts.mpirun(mpi, "", &format!("{SURVEY} -b 1400 -e 1400")).start().finish_within(LIMIT);
    let report = assert_names_the_link(ended, "host1 and host2");
    assert_eq!(report["complete"], false);
}
