//! A real verbs stack: Soft-RoCE in emulated guests.

use linkgauge_tests::{Execute, Guest};
use serde_json::Value;

use crate::points::{QUICKLY, assert_measured, ops_with, points, text};

const SMALL: &str = "run atomic-lat put-lat -a fetch_add -b 8 -e 8 -n 8 -w 0";
const UCX_ON_RDMA: &str = "UCX_TLS=rc_verbs,ud_verbs,self";
/// Root could pin any amount of memory.
const UNPRIVILEGED: &str = "setpriv --bounding-set -ipc_lock";
/// The guest's choice of a one-sided component would ask `auto` for `mpi`.
const ON_BOTH: &str =
    "env -u OMPI_MCA_osc mpirun.openmpi -H node1,node2 --mca mpi_yield_when_idle 1";

#[track_caller]
fn report(guest: &Guest, prefix: &str, arguments: &str) -> Value {
    guest.linkgauge(prefix, &format!("{arguments} {QUICKLY}")).finish().exits(0).json()
}

/// Asserts that every point was measured over `path`, with a detail that starts with `detail`.
#[track_caller]
fn assert_path(report: &Value, count: usize, path: &str, detail: &str) {
    assert_measured(report, count, path);
    for point in points(report) {
        assert!(text(point, "path_detail").starts_with(detail), "{point}");
    }
}

#[test]
fn on_one_host_with_an_rdma_device() {
    let Some(guest) = Guest::boot(1) else { return };
    verbs_has_every_native_operation(&guest);
    verbs_has_messages_and_signals(&guest);
    too_little_pinned_memory_is_refused(&guest);
    shared_memory_is_not_taken_for_the_device(&guest);
    let looped_back = report(&guest, UCX_ON_RDMA, &format!("{SMALL} --transport ucx"));
    assert_path(&looped_back, 2, "network", "RoCE over rxe0:1; UCX rc_verbs/rxe0:1");
}

fn verbs_has_every_native_operation(guest: &Guest) {
    let work = "run atomic-bw put-bw get-bw -b 128 -e 128 -n 4 -w 0 --bidir";
    let params = "--param queue-pairs=2 --param mtu=1024 --param traffic-class=96";
    let soft_limit = format!("ulimit -S -l 256; {UNPRIVILEGED}");
    let report = report(guest, &soft_limit, &format!("{work} --transport verbs {params}"));
    assert!(report["run"]["choices"].to_string().contains("raised ulimit -l"), "{report}");
    let measured = ["inc", "fetch_inc", "add", "fetch_add", "compare_swap", "put", "get"];
    assert_eq!(ops_with(&report, "ok"), measured);
    assert_eq!(points(&report)[0]["path_detail"], "RoCE over rxe0:1; verbs rc/rxe0:1");
    assert_eq!(points(&report)[0]["route"]["connection"]["mtu"], "1024");
}

fn verbs_has_messages_and_signals(guest: &Guest) {
    for (work, count) in [
        ("send-lat send-bw ping-pong-lat -b 3 -e 9K -f 3000", 6),
        ("send-bw -b 64 -e 64 --window 300 -n 300 --bidir --param queue-pairs=2", 1),
    ] {
        let report = report(guest, "", &format!("run -n 4 -w 0 {work} --transport verbs"));
        assert_path(&report, count, "network", "RoCE over rxe0:1; verbs");
    }
}

fn too_little_pinned_memory_is_refused(guest: &Guest) {
    let limited = format!("ulimit -l 256; {UNPRIVILEGED}");
    let run = guest.linkgauge(&limited, "run put-bw --transport verbs").finish();
    run.exits(64).says("ulimit -l allows only 256");
}

fn shared_memory_is_not_taken_for_the_device(guest: &Guest) {
    let ucx = report(guest, "", &format!("{SMALL} --transport ucx"));
    assert_path(&ucx, 2, "shared-memory", "UCX");
    assert_eq!(points(&ucx)[0]["route"]["emulated"], false);
    assert!(!text(&points(&ucx)[1], "path_detail").contains("rxe0"), "{ucx}");
    assert!(ucx["run"]["choices"].to_string().contains("UCX_ATOMIC_MODE=cpu"), "{ucx}");
    let mpi = report(guest, "OMPI_MCA_osc=ucx", &format!("{SMALL} --transport mpi"));
    assert_path(&mpi, 2, "shared-memory", "Open MPI osc=ucx");
}

#[test]
fn between_two_hosts_with_rdma_devices() {
    let Some(guest) = Guest::boot(2) else { return };
    auto_takes_verbs_and_a_routable_gid(&guest);
    let ucx =
        report(&guest, &format!("{ON_BOTH} -x {UCX_ON_RDMA}"), &format!("{SMALL} --transport ucx"));
    assert_path(&ucx, 2, "network", "RoCE over rxe0:1; UCX rc_verbs/rxe0:1");
    assert!(!ucx["warnings"].to_string().contains("TCP"), "{ucx}");
    auto_passes_over_a_device_that_cannot_reach(&guest);
}

#[test]
#[ignore = "it takes a minute or more"]
fn qualify_drives_an_rdma_port() {
    let Some(guest) = Guest::boot(2) else { return };
    let flags = "--devices rxe0 --tolerance 100% --timeout 30 --format json";
    let running = guest.linkgauge(ON_BOTH, &format!("qualify {flags}")).start();
    let report = running.finish_within(std::time::Duration::from_secs(240)).exits(0).json();
    assert_eq!((&report["rails"][0]["name"], points(&report).len()), (&"rxe0:1".into(), 2));
    assert_eq!(points(&report)[0]["transport"], "verbs");
    assert!(!report["not_compared"].to_string().contains("atomics"), "{report}");
}

fn auto_takes_verbs_and_a_routable_gid(guest: &Guest) {
    let work = "run atomic-lat put-bw get-bw -a compare_swap -b 16K -e 16K -n 4 -w 0 --pairs all";
    let report = report(guest, ON_BOTH, work);
    assert_path(&report, 6, "network", "RoCE over rxe0:1; verbs");
    let connection = &points(&report)[0]["route"]["connection"];
    for (name, value) in [("gid", "10.88.0.1"), ("target_gid", "10.88.0.2"), ("roce_version", "2")]
    {
        assert_eq!(connection[name], value);
    }
}

fn auto_passes_over_a_device_that_cannot_reach(guest: &Guest) {
    let unplug = "rdma link delete rxe0; ip link add loose type dummy; ip link set loose up; \
                  rdma link add rxe0 type rxe netdev loose; rdma link";
    guest.shell(&format!("guest-rsh node2 '{unplug}'")).finish().exits(0).prints("netdev loose");
    let report = report(guest, ON_BOTH, SMALL);
    assert_path(&report, 2, "network", "TCP over eth0; Open MPI");
    assert!(report["run"]["choices"][0].to_string().contains("rxe0:1 does not reach"), "{report}");
    let warning = "have an active RDMA port: RDMA is ruled out by OMPI_MCA_btl=self,vader,tcp";
    assert!(report["warnings"].to_string().contains(warning), "{report}");
}
