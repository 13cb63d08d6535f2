//! A transport that gets one operation wrong, and says nothing, is caught.

use linkgauge_tests::{Execute, Finished, Mpi};

use crate::points::{OPS, QUICKLY, ops_with, points, text};

/// Word 400 lies beyond the audit, and the fourth visit is the last round: only a timed batch is struck.
const TIMED: (u64, u32) = (400 * 8, 4);
/// The audit's second round starts at word 96. In a timed batch, a later round hides this `set`.
const AUDITED: (u64, u32) = (100 * 8, 1);
/// In the target's cache every word has a line of its own and is hit once. This is beyond the audit too.
const FRESH: (u64, u32) = (400 * 64, 1);
const IN_TARGET: &str = "--cache target";

fn struck(fault: &str, (offset, visit): (u64, u32), arguments: &str) -> Option<Finished> {
    let mpi = Mpi::open_mpi()?;
    let mut run =
        mpi.alone(&format!("run --transport mpi --cache origin -n 4 -w 0 {arguments} {QUICKLY}"));
    run.env("LD_PRELOAD", mpi.shim("shims/unfaithful.c")).env("FAULT", fault);
    Some(run.env("OFFSET", offset.to_string()).env("VISIT", visit.to_string()).finish())
}

#[track_caller]
fn assert_caught(fault: &str, place: (u64, u32), flags: &str, unharmed: &[&str]) {
    let Some(done) = struck(fault, place, &format!("atomic-bw -b 4K -e 4K {flags}")) else {
        return;
    };
    let report = done.exits(1).json();
    let caught: Vec<&str> = OPS.into_iter().filter(|op| !unharmed.contains(op)).collect();
    assert_eq!((ops_with(&report, "failed"), ops_with(&report, "ok")), (caught, unharmed.to_vec()));
    for point in points(&report).iter().filter(|point| point["status"] == "failed") {
        let reason = text(point, "reason");
        assert!(
            ["PE 0 -> PE 1", "offset", "expected 0x", "actual 0x"]
                .iter()
                .all(|part| reason.contains(part)),
            "{reason}"
        );
        assert!(fault != "drop" || reason.contains(&format!("offset {}:", place.0)), "{reason}");
        assert!(point["value"].is_null() && point["verified"] == false, "{point}");
    }
}

#[test]
fn a_dropped_atomic_shows_for_every_operation() {
    assert_caught("drop", TIMED, "", &[]);
    assert_caught("drop", TIMED, "--width 32", &[]);
    assert_caught("drop", AUDITED, "", &[]);
    assert_caught("drop", FRESH, IN_TARGET, &[]);
}

#[test]
fn a_misplaced_atomic_shows_for_every_operation() {
    assert_caught("misplace", TIMED, "", &[]);
    assert_caught("misplace", FRESH, IN_TARGET, &[]);
}

#[test]
fn a_repeated_atomic_shows_unless_twice_is_the_same_as_once() {
    assert_caught("repeat", TIMED, "", &["and", "or", "set"]);
    assert_caught("repeat", FRESH, IN_TARGET, &["and", "or", "set"]);
}

#[test]
fn a_wrong_fetched_value_shows() {
    let fetch_nothing = ["inc", "add", "and", "or", "xor", "set"];
    assert_caught("fetch", TIMED, "", &fetch_nothing);
    assert_caught("fetch", FRESH, IN_TARGET, &fetch_nothing);
}

#[test]
fn a_wrong_point_leaves_the_other_sizes_alone() {
    let Some(done) = struck("drop", TIMED, "atomic-bw -a add -b 1K -e 4K") else { return };
    let report = done.exits(1).json();
    assert_eq!(
        points(&report).iter().map(|point| text(point, "status")).collect::<Vec<_>>(),
        ["ok", "ok", "failed"]
    );
}

#[test]
fn a_lost_or_overlong_transfer_shows() {
    // The fourth slot is the last of a timed batch. With one in flight, only the audit has a fourth.
    for benchmark in ["put-bw", "get-bw", "put-lat", "get-lat"] {
        let Some(done) = struck("drop", (300, 1), &format!("{benchmark} -b 100 -e 100")) else {
            return;
        };
        done.exits(1).prints("wrong data at offset 296");
    }
    // In the target's cache, slots start on whole lines, and those of a latency on pages of their own.
    for (benchmark, offset) in
        [("put-bw", 384), ("get-bw", 384), ("put-lat", 4160), ("get-lat", 4160)]
    {
        let arguments = format!("{benchmark} -b 100 -e 100 {IN_TARGET}");
        let Some(done) = struck("drop", (offset, 1), &arguments) else { return };
        done.exits(1).prints(&format!("wrong data at offset {offset}"));
    }
    for benchmark in ["put-bw", "get-bw"] {
        let Some(done) = struck("overrun", (300, 1), &format!("{benchmark} -b 100 -e 100")) else {
            return;
        };
        done.exits(1).prints("a write past the buffer at offset 400");
    }
}

#[test]
fn only_incast_shows_an_add_that_is_not_atomic() {
    for cache in ["origin", "target"] {
        let sweep = format!("atomic-bw -a fetch_add -e 8 --np 3 --cache {cache}");
        let Some(alone) = struck("tear", (0, 0), &sweep) else { return };
        alone.exits(0);
        let together = struck("tear", (0, 0), &format!("{sweep} --incast")).unwrap();
        together.exits(1).prints("all PEs -> PE 0: wrong data");
    }
}
