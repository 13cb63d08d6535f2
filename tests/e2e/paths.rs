//! The path that a point names is the one that its data took.

use std::io::{self, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use linkgauge_tests::{
    Execute, Hosts, Mpi, command, launcher_path, linkgauge, need_program, on_both_mpis,
};
use serde_json::Value;

use crate::points::{QUICKLY, assert_measured, points, text};

const BOTH_KINDS: &str = "run atomic-bw put-bw -a fetch_add -b 8 -e 8";

#[test]
fn a_btl_that_one_sided_traffic_ignores_is_called_out() {
    let Some(mpi) = Mpi::open_mpi() else { return };
    let arguments = format!("{BOTH_KINDS} --transport mpi {QUICKLY}");
    let tcp = "-np 2 --mca btl self,tcp --mca btl_tcp_if_include lo";
    let report = mpi.mpirun(tcp, &arguments).finish().exits(0).json();
    assert_measured(&report, 2, "shared-memory");
    assert!(
        report["warnings"].to_string().contains("OMPI_MCA_btl=self,tcp had no effect"),
        "{report}"
    );

    let report = mpi
        .mpirun(&format!("{tcp} --mca pml ob1 --mca osc pt2pt"), &arguments)
        .finish()
        .exits(0)
        .json();
    assert_measured(&report, 2, "network");
    assert_eq!(text(&points(&report)[0], "path_detail"), "TCP over lo; Open MPI osc=pt2pt");
    assert!(!report["warnings"].to_string().contains("no effect"), "{report}");
}

on_both_mpis! {
    fn between_hosts_the_interface_is_named(mpi) {
        let Some(hosts) = Hosts::new(2) else { return };
        let flags = if mpi.is_open_mpi() { "--mca osc pt2pt" } else { "" };
        for transport in ["mpi", "ucx"] {
            let report = hosts.mpirun(mpi, flags, &format!("{BOTH_KINDS} --transport {transport} {QUICKLY}")).finish().exits(0).json();
            assert_measured(&report, 2, "network");
            assert!(points(&report).iter().all(|point| text(point, "path_detail").starts_with("TCP over eth0")), "{report}");
            assert_eq!(report["run"]["pes"][1]["host"], "host2");
            assert_eq!(report["run"]["transport"], transport);
        }
    }
}

#[test]
fn what_cannot_cross_hosts_is_waived_with_the_remedy() {
    let (Some(mpi), Some(hosts)) = (Mpi::open_mpi(), Hosts::new(2)) else { return };
    let run = |transport| {
        hosts
            .mpirun(
                mpi,
                "--mca osc ^ucx,pt2pt",
                &format!("{BOTH_KINDS} --transport {transport} {QUICKLY}"),
            )
            .finish()
            .exits(2)
    };
    run("shm").prints("shm cannot reach another host");
    run("mpi").prints("MPI_ERR_WIN").prints("OMPI_MCA_osc=pt2pt");
}

#[test]
fn two_pes_on_one_core_are_warned_of() {
    let Some(taskset) = need_program("taskset") else { return };
    let mut run = command(taskset, "-c 0");
    run.arg(launcher_path()).args(format!("{BOTH_KINDS} --transport shm {QUICKLY}").split(' '));
    let report = run.finish().exits(0).json();
    assert_eq!(report["run"]["pes"][1]["cpus"], "0");
    assert!(report["warnings"].to_string().contains("share a core"), "{report}");
    assert!(
        points(&report).iter().all(|point| point["warnings"].to_string().contains("share a core"))
    );
}

/// The name and share of each device that carried `point`.
fn devices(point: &Value) -> Vec<(&str, f64)> {
    let devices = point["route"]["devices"].as_array().unwrap().iter();
    devices.map(|device| (text(device, "name"), device["share"].as_f64().unwrap())).collect()
}

#[test]
fn every_rail_that_carries_a_point_is_named_with_its_share() {
    let (Some(mpi), Some(mut hosts)) = (Mpi::open_mpi(), Hosts::new(2)) else { return };
    hosts.add_rail();
    let run = |flags: &str, transport: &str| {
        let arguments = format!("run put-bw get-bw -b 1M -e 1M --transport {transport} {QUICKLY}");
        let flags = format!("--mca osc pt2pt {flags}");
        let report = hosts.mpirun(mpi, &flags, &arguments).finish().exits(0).json();
        assert_measured(&report, 2, "network");
        report
    };
    for point in points(&run("", "mpi")) {
        assert_eq!(text(point, "path_detail"), "TCP over eth0 and eth1; Open MPI osc=pt2pt");
        let [("eth0", first), ("eth1", second)] = devices(point)[..] else { panic!("{point}") };
        assert!((0.3..0.7).contains(&first) && (first + second - 1.0).abs() < 0.002, "{point}");
    }
    let on_one = run("-x UCX_NET_DEVICES=eth1", "ucx");
    assert_eq!(text(&points(&on_one)[0], "path_detail"), "TCP over eth1; UCX tcp/eth1");
    assert!(!on_one["warnings"].to_string().contains("no effect"), "{on_one}");

    let ignored = run("-x UCX_NET_DEVICES=eth1 --mca btl_tcp_if_include eth0", "mpi");
    assert_eq!(devices(&points(&ignored)[0]), [("eth0", 1.0)]);
    let warning = "UCX_NET_DEVICES=eth1 had no effect on what was measured, which went over eth0";
    assert!(ignored["warnings"].to_string().contains(warning), "{ignored}");
}

#[test]
fn a_bridge_and_its_port_are_one_device() {
    let (Some(mpi), Some(hosts)) = (Mpi::open_mpi(), Hosts::new(2)) else { return };
    hosts.put_behind_bridge(1);
    let arguments = format!("{BOTH_KINDS} {QUICKLY}");
    let report = hosts.mpirun(mpi, "--mca osc pt2pt", &arguments).finish().exits(0).json();
    assert_eq!(devices(&points(&report)[1]), [("eth0", 1.0)]);
}

#[test]
fn other_traffic_hides_no_path_and_is_taken_for_none() {
    let Some(mpi) = Mpi::mpich() else { return };
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut sender = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let (mut receiver, _) = listener.accept().unwrap();
    let closer = sender.try_clone().unwrap();
    thread::spawn(move || io::copy(&mut receiver, &mut io::sink()));
    thread::spawn(move || {
        while sender.write_all(&[0; 8192]).is_ok() {
            thread::sleep(Duration::from_micros(50));
        }
    });
    let finished = mpi.alone(&format!("{BOTH_KINDS} --transport mpi {QUICKLY}")).finish();
    closer.shutdown(Shutdown::Both).unwrap();
    assert_measured(&finished.exits(0).json(), 2, "shared-memory");
}

#[test]
fn a_named_device_that_does_not_exist_is_called_out() {
    let mut run = linkgauge(&format!("{BOTH_KINDS} --transport ucx {QUICKLY}"));
    let report = run.env("UCX_NET_DEVICES", "mlx5_9:1").finish().exits(0).json();
    let warning = "UCX_NET_DEVICES=mlx5_9:1 had no effect: there is no mlx5_9:1 on";
    assert!(report["warnings"].to_string().contains(warning), "{report}");
}
