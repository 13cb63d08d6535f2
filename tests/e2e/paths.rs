//! The path that a point names is the one that its data took.

use linkgauge_tests::{Execute, Hosts, Mpi, command, launcher_path, need_program, on_both_mpis};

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
        for transport in ["auto", "ucx"] {
            let report = hosts.mpirun(mpi, flags, &format!("{BOTH_KINDS} --transport {transport} {QUICKLY}")).finish().exits(0).json();
            assert_measured(&report, 2, "network");
            assert!(points(&report).iter().all(|point| text(point, "path_detail").starts_with("TCP over eth0")), "{report}");
            assert_eq!(report["run"]["pes"][1]["host"], "host2");
            assert_eq!(report["run"]["transport"], if transport == "auto" { "mpi" } else { "ucx" });
        }
    }
}

#[test]
fn what_cannot_cross_hosts_is_waived_with_the_remedy() {
    let (Some(mpi), Some(hosts)) = (Mpi::open_mpi(), Hosts::new(2)) else { return };
    let run = |transport| {
        hosts
            .mpirun(mpi, "", &format!("{BOTH_KINDS} --transport {transport} {QUICKLY}"))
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
