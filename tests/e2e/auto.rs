//! The transport that carries the work between hosts when MPI and UCX have the system's own settings.

use std::process::Command;

use linkgauge_tests::{Execute, Hosts, Mpi, on_both_mpis};
use serde_json::Value;

use crate::faults::points;

const QUICK: &str = "run atomic-bw -a add,fetch_xor -e 8 -n 5 --budget 0.005 --format json";
const TWO_HOSTS: &str = "-np 2 -host host1,host2";

/// Both points must be right. Gives the transport, and the choices that were made.
fn measured(mut job: Command) -> (String, String) {
    let report: Value = job.finish().exits(0).json();
    assert_eq!(points(&report, "ok").len(), 2, "{report}");
    (report["run"]["transport"].as_str().unwrap().into(), report["run"]["choices"].to_string())
}

on_both_mpis! {
    fn two_hosts_are_measured_with_no_settings(mpi) {
        let Some(hosts) = Hosts::new(2) else { return };
        let report = hosts.stock_mpirun(mpi, TWO_HOSTS, QUICK).finish().exits(0).json();
        let paths = Vec::from_iter(points(&report, "ok").into_iter().map(|point| &point["path"]));
        assert_eq!(paths, ["network"; 2], "{report}");
        assert_eq!(report["run"]["transport"], "ucx");
    }
}

#[test]
fn a_transport_that_does_not_start_or_reach_is_passed_over() {
    let (Some(mpi), Some(hosts)) = (Mpi::open_mpi(), Hosts::new(2)) else { return };
    let on_one_host = r#"sh -c '[ "$(hostname)" = host1 ] || export UCX_TLS=none; exec "$@"' sh"#;
    for (wrapper, reason) in
        [(on_one_host, "PE 1: UCX does not start"), ("-x UCX_TLS=sm", "UCX cannot reach")]
    {
        let (transport, choices) =
            measured(hosts.stock_mpirun(mpi, &format!("{TWO_HOSTS} {wrapper}"), QUICK));
        assert!(
            transport == "mpi" && choices.contains(&format!("not ucx, as {reason}")),
            "{choices}"
        );
    }
}

#[test]
fn so_is_one_whose_network_is_dead() {
    let (Some(mpi), Some(mut hosts)) = (Mpi::open_mpi(), Hosts::new(2)) else { return };
    hosts.add_rail();
    hosts.cut_rail(1);
    // host1 is told after a while that there is no route. host2 is never told, as behind a firewall.
    let neighbour = "ip neighbour replace 10.77.1.1 lladdr 02:00:00:00:00:01 dev eth1";
    hosts.command(2, neighbour).finish().exits(0);
    let flags = format!("{TWO_HOSTS} -x UCX_NET_DEVICES=eth1 --mca btl_tcp_if_include eth0");
    let (transport, choices) = measured(hosts.stock_mpirun(mpi, &flags, QUICK));
    assert!(transport == "mpi" && choices.contains("UCX cannot reach"), "{choices}");
}

#[test]
fn open_mpis_windows_get_a_component_that_reaches_unless_the_user_has_chosen() {
    let (Some(mpi), Some(hosts)) = (Mpi::open_mpi(), Hosts::new(2)) else { return };
    let named = format!("{QUICK} --transport mpi");
    let (_, choices) = measured(hosts.stock_mpirun(mpi, TWO_HOSTS, &named));
    assert!(choices.contains("chose osc=pt2pt"), "{choices}");

    let with = |osc, arguments| {
        hosts.stock_mpirun(mpi, &format!("{TWO_HOSTS} --mca osc {osc}"), arguments)
    };
    let (transport, choices) = measured(with("pt2pt", QUICK));
    assert!(transport == "mpi" && !choices.contains("chose osc"), "{choices}");
}

/// Debian 12's UCX fails `fetch_xor` between PE 0 and PE 1 here.
#[test]
fn auto_avoids_a_ucx_that_is_known_to_be_wrong_within_a_host() {
    let (Some(mpi), Some(hosts)) = (Mpi::open_mpi(), Hosts::new(2)) else { return };
    let placement = "-np 3 -host host1:2,host2:1 --mca mpi_yield_when_idle 1";
    let (transport, choices) = measured(hosts.stock_mpirun(mpi, placement, QUICK));
    assert_eq!(
        transport == "mpi",
        choices.contains("fetch_xor wrong between PEs of one host"),
        "{choices}"
    );
}
