//! The collectives on NVSHMEM, with all PEs on one GPU.

use linkgauge_tests::{matching, need_gpu};
use serde_json::{Value, json};

use crate::edited::Edited;
use crate::runs::{BRIEFLY, assert_holds, assert_measured, list, points, report};

const ON_THREE: &str = "--transport nvshmem --np 3 --gpus 0,0,0";
const ON_TWO: &str = "--transport nvshmem --gpus 0,0";

/// Each is a job of its own, since their kernels together may take longer to compile than a test waits.
macro_rules! is_verified {
    ($($name:ident: $arguments:literal, $pes:ident, $count:literal;)*) => {$(
        #[test]
        fn $name() {
            let Some(()) = need_gpu() else { return };
            let points = points(&format!("run {} {} {BRIEFLY}", $arguments, $pes));
            assert_eq!(points.len(), $count);
            assert_measured(&points);
            for point in &points {
                assert_eq!(point["path"], "same-gpu");
                assert_holds(&point["warnings"], "time slices");
            }
        }
    )*};
}

is_verified! {
    allreduce_is_verified: "allreduce --sizes 8,100K --dtype bfloat16", ON_THREE, 2;
    allreduce_in_place_is_verified: "allreduce --sizes 8,100K --in-place", ON_TWO, 2;
    broadcast_is_verified: "broadcast --sizes 8,100K --dtype float64", ON_THREE, 2;
    blocks_are_verified: "allgather reduce-scatter alltoall --sizes 24,100K --dtype int32", ON_THREE, 6;
    a_barrier_is_verified: "barrier --groups host", ON_THREE, 1;
}

#[test]
fn what_it_lacks_in_place_is_waived() {
    let Some(()) = need_gpu() else { return };
    let arguments = format!("run alltoall barrier --sizes 4K --in-place {ON_TWO} {BRIEFLY}");
    let waived = matching(&points(&arguments), json!({"status": "waived"}));
    assert_holds(&waived[0]["reason"], "NVSHMEM has no alltoall in place");
}

fn garbled(work: &str, hangs: bool) -> Vec<Value> {
    let real = "#include <device/nvshmemx_coll_defines.cuh>";
    let planted = format!("{:1$}", "#include \"garbled_calls.cuh\"", real.len());
    let edited = Edited::new(&[(real, &planted)]);
    let header = format!("#define HANGS {hangs}\n{}", include_str!("garbled_calls.cuh"));
    edited.add_header("garbled_calls.cuh", &header);
    let arguments = format!("run {work} --sizes 4K {ON_TWO} {BRIEFLY}");
    let report = report(&mut edited.job(&arguments), 1);
    assert_ne!(report["points"], json!([]), "{report}");
    list(&report["points"])
}

#[test]
fn a_flipped_bit_in_one_timed_call_and_a_barrier_that_holds_nobody_show() {
    let Some(()) = need_gpu() else { return };
    let points = garbled("alltoall barrier", false);
    assert_holds(&points[0]["reason"], "PE 1, call 1: wrong data at offset 1032");
    assert_holds(&points[1]["reason"], "left the barrier before the last had entered");
}

#[test]
fn a_call_that_does_not_end_ends_the_job() {
    let Some(()) = need_gpu() else { return };
    assert_holds(&garbled("alltoall --timeout 4", true)[0]["reason"], "timed out after 4 s");
}
