//! The benchmarks between PEs on GPU memory.

use std::process::Command;

use linkgauge_tests::{
    Execute, command, launcher_path, library_path, linkgauge, matching, need_gpu, need_program,
    share_cores, skip_anywhere, value,
};
use serde_json::{Value, json};

use crate::runs::{
    BETWEEN_PES, QUICKLY, TRANSPORTS, WITH_DATA, assert_holds, assert_measured, job, list, points,
    report, texts,
};

/// `mpirun -np 2 WRAPPER linkgauge ARGUMENTS`.
fn under_mpirun(wrapper: &str, arguments: &str) -> Option<Command> {
    let mut mpirun = command(need_program("mpirun")?, &format!("-np 2 {wrapper}"));
    mpirun.env("OMPI_ALLOW_RUN_AS_ROOT", "1").env("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1");
    mpirun.arg(launcher_path()).args(job(arguments).get_args());
    Some(mpirun)
}

#[test]
fn the_main_job_chooses_nvshmem() {
    let Some(()) = need_gpu() else { return };
    let Some(mut mpirun) = under_mpirun("", &format!("run -a add -b 4K -e 8K {QUICKLY}")) else {
        return;
    };
    let report = report(&mut mpirun, 0);
    let points = list(&report["points"]);
    let atomics = json!({"benchmark": "atomic-bw", "transport": "nvshmem", "memory": "gpu"});
    assert_measured(&matching(&points, atomics));
    assert_measured(&matching(&points, json!({"benchmark": "prefetch"})));
    assert!(texts(&list(&report["run"]["libraries"]), "name").contains("NVSHMEM"));
    let [first, second] = [0, 1].map(|rank| &report["run"]["pes"][rank]["gpu"]["uuid"]);
    assert_eq!(points[0]["path"], if first == second { "same-gpu" } else { "gpu-peer" });
}

#[test]
fn every_benchmark_at_even_and_odd_sizes() {
    let Some(()) = need_gpu() else { return };
    for transport in TRANSPORTS {
        let points = points(&format!(
            "run {BETWEEN_PES} -b 1 -e 9M -f 1001 --transport {transport} {QUICKLY}"
        ));
        assert_eq!(points.len(), 13 * 3 + 13 + 4 * 3);
        assert_measured(&points);
        assert!(texts(&points, "path").is_subset(&["same-gpu", "gpu-peer"].into()));
    }
}

#[test]
fn kernels_play_ping_pong_and_say_that_they_share_the_gpu() {
    let Some(()) = need_gpu() else { return };
    for transport in TRANSPORTS {
        let sweep = "-b 3 -e 40K -f 10000 -n 2 -w 0 --gpus 0,0";
        let points =
            points(&format!("run ping-pong-lat {sweep} --transport {transport} {QUICKLY}"));
        assert_eq!(points.len(), 2);
        assert_measured(&points);
        points.iter().for_each(|point| assert_holds(&point["warnings"], "time slices"));
    }
}

#[test]
fn words_of_32_bits_with_a_grid_that_is_not_whole_warps() {
    let Some(()) = need_gpu() else { return };
    let _cores = share_cores();
    for transport in TRANSPORTS {
        let flags =
            format!("--width 32 -c 7 -t 100 -b 10004 -e 10004 --transport {transport} {QUICKLY}");
        let points = points(&format!("run atomic-bw atomic-lat {flags}"));
        assert_measured(&points);
        let as_asked = json!({"ctas": 7, "threads_per_cta": 100, "width_bits": 32});
        assert_eq!(matching(&points, as_asked).len(), 13);
    }
}

#[test]
fn racing_threads_and_pes_waive_only_compare_swap() {
    let Some(()) = need_gpu() else { return };
    for transport in TRANSPORTS {
        for flags in ["--contend", "--incast --np 3"] {
            let points = points(&format!(
                "run atomic-bw -b 64K -e 64K {flags} --transport {transport} {QUICKLY}"
            ));
            let (waived, rest): (Vec<Value>, Vec<Value>) =
                points.into_iter().partition(|point| point["status"] == "waived");
            assert_eq!(texts(&waived, "op"), ["compare_swap"].into());
            assert_measured(&rest);
        }
    }
}

#[test]
fn both_directions_on_one_gpu_do_not_add_up() {
    let Some(()) = need_gpu() else { return };
    let arguments = "run atomic-bw -a add -b 4M -e 4M --transport cuda-ipc --gpus 0,0";
    let one_way = &points(arguments)[0];
    let both_ways = &points(&format!("{arguments} --bidir"))[0];
    assert_holds(&both_ways["warnings"], "take turns");
    assert!(value(both_ways) < 1.3 * value(one_way), "{one_way}\n{both_ways}");
}

#[test]
fn a_round_barrier_with_too_many_blocks_is_an_error() {
    let Some(()) = need_gpu() else { return };
    let arguments =
        format!("run atomic-bw -a fetch_add -b 1M -e 1M --round-barrier -t 1024 {QUICKLY}");
    assert_measured(&matching(
        &points(&format!("{arguments} -c 8")),
        json!({"round_barrier": true}),
    ));
    let report = report(&mut job(&format!("{arguments} -c 100000")), 1);
    assert_holds(&report["points"][0]["reason"], "fit on the GPU");
}

#[test]
fn perftests_flags_and_lines() {
    let Some(()) = need_gpu() else { return };
    let mut run = linkgauge("run atomic-bw -a add -b 4 -e 16");
    let done = run.env("NVSHMEM_MACHINE_READABLE_OUTPUT", "1").finish().exits(0);
    let start = "&&&& PERF shmem_atomic_add___None___size__8___BW ";
    let rate =
        done.stdout.lines().find_map(|line| line.strip_prefix(start)?.strip_suffix(" +GB/sec"));
    assert!(rate.is_some_and(|rate| rate.parse::<f64>().is_ok()), "{done}");
}

#[test]
fn transfers_past_4_gib() {
    let Some(()) = need_gpu() else { return };
    for transport in TRANSPORTS {
        assert_measured(&points(&format!(
            "run put-bw -b 4300000001 -e 4300000001 --transport {transport}"
        )));
    }
}

#[test]
fn a_buffer_beyond_the_card_is_refused() {
    let Some(()) = need_gpu() else { return };
    let _cores = share_cores();
    linkgauge("run atomic-bw -b 4T -e 4T --transport cuda-ipc")
        .finish()
        .exits(64)
        .says("the GPU of");
}

#[test]
fn a_gpu_on_one_rank_only_is_agreed_on() {
    let Some(()) = need_gpu() else { return };
    let hide = r#"sh -c '[ "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" = 0 ] || export CUDA_VISIBLE_DEVICES=; exec "$@"' sh"#;
    let Some(mut mpirun) = under_mpirun(hide, &format!("run atomic-bw -a add -e 8 {QUICKLY}"))
    else {
        return;
    };
    let report = report(&mut mpirun, 0);
    assert_eq!(report["run"]["transport"], "shm");
    assert_holds(&report["run"]["choices"][0], "PE 1: no GPU");
}

#[test]
fn ucx_moves_gpu_memory() {
    let Some(()) = need_gpu() else { return };
    let named = std::env::var_os("CUDA_UCX");
    let Some(folder) =
        named.or_else(|| skip_anywhere("CUDA_UCX must name the lib/ of a UCX with CUDA"))
    else {
        return;
    };
    let mut job = job(&format!(
        "run put-bw get-lat atomic-lat send-lat send-bw -a add -f 1001 --transport ucx --memory gpu {QUICKLY}"
    ));
    let points =
        list(&report(job.env("LD_LIBRARY_PATH", library_path(folder.as_ref())), 0)["points"]);
    assert_measured(&matching(&points, json!({"op": "put", "memory": "gpu"})));
    assert_measured(&matching(&points, json!({"op": "get"})));
    assert_measured(&matching(&points, json!({"op": "send", "memory": "gpu"})));
    assert_ne!(matching(&points, json!({"op": "add"}))[0]["status"], "failed");
}

#[test]
fn mpi_sends_and_sums_gpu_memory() {
    let Some(()) = need_gpu() else { return };
    let work = format!("send-lat send-bw {WITH_DATA} barrier --sizes 8,100K");
    let ended = job(&format!("run {work} --transport mpi --memory gpu {QUICKLY}")).finish();
    if ended.stdout.contains("no CUDA support") {
        return skip_anywhere("this MPI has no CUDA support").unwrap_or(());
    }
    let points = matching(&list(&ended.exits(0).json()["points"]), json!({"memory": "gpu"}));
    assert_eq!(points.len(), 15);
    assert_measured(&points);
}

#[test]
fn libraries_without_cuda_say_so() {
    let Some(()) = need_gpu() else { return };
    for transport in ["mpi", "ucx"] {
        let done =
            linkgauge(&format!("run put-bw -e 8 --transport {transport} --memory gpu {QUICKLY}"))
                .finish();
        let unwrapped = done.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
        done.exits(if unwrapped.contains("no CUDA support") { 2 } else { 0 });
    }
}
