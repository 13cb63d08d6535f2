//! Every way to start linkgauge under a real Slurm.

use std::fs;

use linkgauge_tests::{Execute, Finished, Mpi, Slurm, on_both_mpis, repository, wait_until};

use crate::bad_input::LATE_RANK_0;
use crate::faults::{Saved, points};

const QUICK: &str = "run atomic-lat -a add --budget 0.005 --format json";

fn plugin(mpi: &Mpi) -> &str {
    if mpi.is_open_mpi() { "pmix" } else { "pmi2" }
}

fn linkgauge(slurm: &Slurm, mpi: &Mpi, starter: &str, arguments: &str) -> std::process::Command {
    let mut job = slurm.command(&format!("{starter} linkgauge {arguments} --worker"));
    job.arg(&mpi.worker);
    job
}

fn is_one_job_of_two_pes(ended: Finished) {
    let report = ended.exits(0).json();
    assert_eq!(
        (points(&report, "ok").len(), report["run"]["pes"].as_array().unwrap().len()),
        (1, 2)
    );
    assert_eq!(report["run"]["slurm"]["nodes"], "host1");
}

/// Has the command `end` cut a batch job short, with and without `srun`. Slurm then logs `notice`.
fn end_batch_jobs(mpi: &Mpi, end: &str, notice: &str) {
    let Some(slurm) = Slurm::new() else { return };
    let endless = "run atomic-bw -e 4M -w 2000 -n 2000 --transport mpi";
    for starter in [String::new(), format!("srun --mpi={}", plugin(mpi))] {
        let (saved, worker) = (Saved::new(), mpi.worker.display());
        let script =
            format!("exec {starter} linkgauge {endless} {} --worker {worker}", saved.flag());
        let mut batch = slurm.command("sbatch -J cut -N1 -n2 --time=10 --output=job.log --wrap");
        let submitted = batch.arg(script).start();
        saved.under_way(&submitted);
        slurm.ask(end);
        wait_until("the end record", || saved.records("end").pop());
        submitted.finish().exits(0);
        let log = fs::read_to_string(slurm.folder().join("job.log")).unwrap();
        let said = [notice, "interrupted by SIGTERM", "GB/s"];
        assert!(said.iter().all(|text| log.contains(text)), "{log}");
        assert_eq!(saved.records("end")[0]["complete"], false);
    }
}

on_both_mpis! {
    fn srun_mpirun_and_plain_linkgauge_all_work(mpi) {
        let Some(slurm) = Slurm::new() else { return };
        let run = |starter: &str, arguments| linkgauge(&slurm, mpi, starter, arguments).finish();
        let srun = format!("srun -N1 -n2 --mpi={}", plugin(mpi));
        let mpirun = format!("salloc -N1 -n2 {} -np 2", mpi.mpirun.display());
        let root = "env OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1";
        for starter in [&srun, &format!("{root} {mpirun}"), "salloc -N1 -n2", "salloc -n1"] {
            is_one_job_of_two_pes(run(starter, QUICK));
        }

        let refused = run(&srun, "run -f 1").exits(64);
        assert_eq!(refused.stderr.matches("--step").count(), 1, "{refused}");
        run(&format!("env CUDA_VISIBLE_DEVICES= {srun}"), "run memset").exits(2);

        let other = if mpi.is_open_mpi() { "pmi2" } else { "pmix" };
        for wrong in ["none", other] {
            let ended = run(&format!("srun -N1 -n2 --mpi={wrong}"), QUICK);
            let ended = ended.exits(64).says(&format!("`srun --mpi={} linkgauge", plugin(mpi)));
            assert_eq!((ended.stderr.matches("mismatch").count(), &*ended.stdout), (1, ""), "{ended}");
        }
    }

    // scancel sends the signals that the time limit sends, without the wait.
    fn sigterm_from_slurm_keeps_the_table_and_the_file(mpi) {
        end_batch_jobs(mpi, "scancel --name=cut", "CANCELLED AT");
    }

    #[ignore = "Slurm looks at time limits only twice a minute"]
    fn so_does_the_time_limit_itself(mpi) {
        end_batch_jobs(mpi, "scontrol update JobName=cut EndTime=now+2", "DUE TO TIME LIMIT");
    }
}

#[test]
fn a_late_rank_0_has_its_say_although_a_bad_exit_kills_the_step() {
    let Some(slurm) = Slurm::new() else { return };
    let srun = format!("srun -N1 -n2 --kill-on-bad-exit=1 {LATE_RANK_0} linkgauge run -f 1");
    slurm.command(&srun).finish().exits(64).says("--step multiplies");
}

#[test]
fn the_shipped_scripts_run() {
    let Some(slurm) = Slurm::new() else { return };
    for (script, nodes) in [("one-node", "host1"), ("two-nodes", "host[1-2]")] {
        let mut batch = slurm.command("sbatch --wait --parsable --output=job.log");
        batch.arg(repository().join(format!("docs/examples/{script}.sbatch")));
        let ended = batch.args(["-a", "add", "-e", "8", "--budget", "0.005"]).finish();
        let log = fs::read_to_string(slurm.folder().join("job.log")).unwrap_or_default();
        assert!(ended.status.success(), "{ended}\n{log}");
        let id = ended.stdout;
        let shown =
            slurm.ask(&format!("linkgauge show --format json linkgauge-{}.jsonl", id.trim()));
        let report: serde_json::Value = serde_json::from_str(&shown).expect(&log);
        assert!(report["complete"] == true && !points(&report, "ok").is_empty(), "{log}");
        assert_eq!(report["run"]["slurm"], serde_json::json!({"id": id.trim(), "nodes": nodes}));
    }
}
