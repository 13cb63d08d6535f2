//! Bad arguments get one clear message and exit 64, before anything is launched.

use linkgauge_tests::{Execute, command, launcher_path, linkgauge, on_both_mpis, share_cores};

#[test]
fn each_bad_argument_is_named_before_the_worker_is_even_looked_for() {
    for (arguments, message) in [
        ("run -f 1", "--step multiplies"),
        ("run -n 0", "--iters must be from 1"),
        ("run -n 1T", "--iters must be from 1 to 1000000000"),
        ("run -b 0", "--min-size must be at least 1"),
        ("run -b 8K -e 1K", "--min-size (8 KiB) is above --max-size (1 KiB)"),
        ("run -e 2X", "'2X' for '--max-size"),
        ("run -b 1.5k -e 0.5k", "--min-size (1536 B) is above --max-size (512 B)"),
        ("run -n 1.5", "not a whole number"),
        ("run -f 0.1k", "not a whole number"),
        ("run -b -1", "'-1' for '--min-size"),
        ("run -n -1", "'-1' for '--iters"),
        ("run -e 99999999999T", "64 bits"),
        ("run -e 2048T", "cannot fit in memory"),
        ("run -a add,nand", "'nand'"),
        ("run -a add,", "--atomic-op"),
        ("run --width 16", "'16'"),
        ("run -t 1025", "--threads-per-cta must be from 1 to 1024"),
        ("run -c 0", "--ctas must be from 1"),
        ("run --window 0", "--window must be from 1 to 65536"),
        ("run --window 65537", "--window must be from 1 to 65536"),
        ("run --np 0", "--np"),
        ("run --np 1000000", "--np"),
        ("run --timeout 0", "seconds from 1"),
        ("run --timeout nan", "seconds from 1"),
        ("run --budget -1", "seconds from 0.001"),
        ("run --gpus 0,x", "'x'"),
        ("run --incast --bidir", "cannot be used with"),
        ("run --incast --concurrent", "cannot be used with"),
        ("run --incast --pairs all", "cannot be used with"),
        ("run -o result.json", "'result.json'"),
        ("check --format nvshmem", "'nvshmem'"),
        ("rnu", "'rnu'"),
    ] {
        let refused = linkgauge(arguments).args(["--worker", "/absent"]).finish();
        let refused = refused.exits(64).says(message);
        assert_eq!(
            (refused.stderr.matches("error:").count(), &*refused.stdout),
            (1, ""),
            "{refused}"
        );
    }
}

#[test]
fn what_the_worker_does_not_offer_is_refused_before_a_job_starts() {
    for (arguments, message) in [
        ("run -e 1T -n 900M", "more bytes than 64 bits can count"),
        ("run atomic-bandwidth", "atomic-bw, "),
        ("run atomic-bw -e 4", "less than one 8-byte word"),
        ("run --transport tcp", "transport \"tcp\""),
        ("run --np 1", "runs between two PEs"),
        ("run --transport shm --memory gpu", "shm cannot use --memory gpu"),
        ("run --transport nvshmem --memory host", "nvshmem cannot use --memory host"),
        ("check atomics", "suite \"atomics\""),
    ] {
        // No job can start like this.
        let refused =
            linkgauge(arguments).env("OMPI_MCA_plm", "absent").finish().exits(64).says(message);
        assert_eq!(
            (refused.stderr.matches("error:").count(), &*refused.stdout),
            (1, ""),
            "{refused}"
        );
    }
}

#[test]
fn a_sweep_of_a_billion_points_is_refused_under_a_memory_cap() {
    let mut capped =
        command("sh", "-c 'ulimit -v 100000 && exec \"$0\" run --np 2000 --pairs all'");
    capped.arg(launcher_path()).finish().exits(64).says("points, and the limit is 2000000");
}

#[test]
fn more_pes_than_a_host_could_bear_are_not_started() {
    linkgauge("run put-lat -e 1 --np 60000").finish().exits(64).says("--np 60000 is too many");
}

/// Runs the command that follows it, late on rank 0.
pub const LATE_RANK_0: &str = r#"sh -c '[ "${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-$SLURM_PROCID}}" != 0 ] ||
    sleep 2.5; exec "$@"' sh"#;

on_both_mpis! {
    fn a_late_rank_0_still_has_its_say(mpi) {
        let _cores = share_cores();
        mpi.mpirun(&format!("-np 3 {LATE_RANK_0}"), "run -e 2X").finish().exits(64).says("'2X'");
    }

    fn under_mpirun_one_rank_speaks(mpi) {
        for (arguments, message) in [("run -e 2X", "'2X'"), ("run --np 2", "started with 3")] {
            let refused = mpi.mpirun("-np 3", arguments).finish().exits(64);
            assert_eq!(refused.stderr.matches(message).count(), 1, "{refused}");
        }
    }
}
