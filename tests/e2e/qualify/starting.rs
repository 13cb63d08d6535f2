//! The ways to start it: alone, under Slurm, and with flags that are refused.

use std::fs;
use std::time::Duration;

use linkgauge_tests::{Execute, Slurm, linkgauge, repository, share_cores};
use serde_json::json;

use super::faults::under_way;
use super::{ANY_SPEED, assert_fails, bed, finish};

#[test]
fn bad_flags_are_refused_before_anything_starts() {
    let _shared = share_cores();
    for (flags, message) in [
        ("--expect-bw 200", "with its unit"),
        ("--expect-lat 5", "with its unit"),
        ("--tolerance 101%", "0% to 100%"),
        ("--tolerance -1%", "0% to 100%"),
        ("--for 2", "with its unit"),
    ] {
        linkgauge(&format!("qualify {flags}")).finish().exits(64).says(message);
    }
    let refused = linkgauge("qualify --bad-hosts /nowhere/bad.txt").finish().exits(1);
    assert!(!refused.says("cannot write /nowhere/bad.txt").stderr.contains("round"));
}

#[test]
fn one_host_without_a_gpu_is_no_pass() {
    let _shared = share_cores();
    let mut alone = linkgauge("qualify");
    let ended = alone.env("CUDA_VISIBLE_DEVICES", "").finish().exits(4);
    assert!(ended.prints("No network was judged").stdout.starts_with("UNKNOWN"));
}

#[test]
fn in_an_allocation_it_outlives_a_host() {
    let _shared = share_cores();
    let Some((mpi, hosts)) = bed(3) else { return };
    let Some(slurm) = Slurm::on(hosts, "") else { return };
    let words =
        format!("salloc -N3 linkgauge qualify --format json --for 12s {ANY_SPEED} --worker");
    let running = slurm.command(&words).arg(&mpi.worker).start();
    under_way(&running);
    slurm.hosts.kill(2);
    let report = running.finish_within(Duration::from_secs(120)).exits(3).json();
    assert_fails(&report, &["unreachable-host host2"], &["host2"]);
    assert!(!report["not_compared"].to_string().contains("was ended"), "{report}");
}

#[test]
fn under_srun_the_groups_are_slurms_and_a_bottleneck_fails_against_the_expected_rate() {
    let Some((mpi, hosts)) = bed(4) else { return };
    hosts.add_leaf(&[2, 3], "200mbit");
    let topology = "SwitchName=a Nodes=host[1,4]\nSwitchName=b Nodes=host[2,3]\n\
                    SwitchName=top Switches=a,b\n";
    let Some(slurm) = Slurm::with_topology(hosts, topology) else { return };
    let words =
        "srun -N4 --mpi=pmix linkgauge qualify --format json --expect-bw 170Mbit/s --worker";
    let report = finish(slurm.command(words).arg(&mpi.worker)).exits(3).json();
    assert_fails(&report, &["bottleneck"], &[]);
    assert_eq!(report["findings"][0]["groups"], json!([["host1", "host4"], ["host2", "host3"]]));
}

#[test]
fn a_plain_srun_needs_no_plug_in_for_mpi() {
    let _shared = share_cores();
    let Some((mpi, hosts)) = bed(2) else { return };
    let Some(slurm) = Slurm::on(hosts, "") else { return };
    let words = format!("srun -N2 -n4 --mpi=none linkgauge qualify {ANY_SPEED} --worker");
    let ended = finish(slurm.command(&words).arg(&mpi.worker).env("HOME", slurm.folder()));
    ended.exits(0).prints("PASS: no fault was found on 2 hosts");
}

#[test]
fn the_batch_script_leaves_its_files() {
    let _shared = share_cores();
    let Some((mpi, hosts)) = bed(2) else { return };
    let Some(slurm) = Slurm::on(hosts, "") else { return };
    let script = repository().join("docs/examples/qualify.sbatch");
    let words = format!("sbatch --wait -N2 {} {ANY_SPEED} --worker", script.display());
    finish(slurm.command(&words).arg(&mpi.worker)).exits(0);
    assert_eq!(fs::read_to_string(slurm.folder().join("bad-hosts-1.txt")).unwrap(), "");
    let saved = slurm.folder().join("qualify-1.jsonl");
    linkgauge("show").arg(saved).finish().exits(0).prints("PASS: no fault was found on 2 hosts");
}
