//! Every way to start linkgauge under a real Slurm.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use linkgauge_tests::{
    Execute, Finished, Hosts, Mpi, Slurm, need_program, on_both_mpis, repository, wait_until,
};
use serde_json::Value;

use crate::bad_input::LATE_RANK_0;
use crate::faults::{Saved, points};
use crate::launching::cpus;

const QUICK: &str = "run atomic-lat -a add --budget 0.005 --format json";

fn plugin(mpi: &Mpi) -> &str {
    if mpi.is_open_mpi() { "pmix" } else { "pmi2" }
}

fn linkgauge(slurm: &Slurm, mpi: &Mpi, starter: &str, arguments: &str) -> std::process::Command {
    let mut job = slurm.command(&format!("{starter} linkgauge {arguments} --worker"));
    job.arg(&mpi.worker);
    job
}

/// Each PE's host, by rank.
pub fn hosts_of(report: &Value) -> Vec<&str> {
    report["run"]["pes"].as_array().unwrap().iter().map(|pe| pe["host"].as_str().unwrap()).collect()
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

    fn without_a_plugin_mpirun_spreads_the_pes_as_srun_would(mpi) {
        let Some(slurm) = Slurm::new() else { return };
        let Some(real) = need_program("srun") else { return };
        let srun = slurm.folder().join("srun");
        fs::write(&srun, format!("#!/bin/sh\n[ \"$1\" = --mpi=list ] || exec {real:?} \"$@\"\n")).unwrap();
        fs::set_permissions(&srun, fs::Permissions::from_mode(0o755)).unwrap();
        let starter = r#"salloc -N2 --ntasks-per-node=2 sh -c 'PATH=$PWD:$PATH exec "$@"' sh"#;
        let report = linkgauge(&slurm, mpi, starter, QUICK).finish().exits(0).json();
        assert_eq!(hosts_of(&report), ["host1", "host2"]);
        assert_ne!(report["run"]["environment"]["SLURM_MPI_TYPE"], plugin(mpi));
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
        let report: Value = serde_json::from_str(&shown).expect(&log);
        assert!(report["complete"] == true && !points(&report, "ok").is_empty(), "{log}");
        assert_eq!(report["run"]["slurm"], serde_json::json!({"id": id.trim(), "nodes": nodes}));
    }
}

#[test]
fn work_on_many_pes_takes_the_whole_allocation_and_a_part_says_that_it_is_one() {
    let Some(mpi) = Mpi::open_mpi() else { return };
    let Some(slurm) = Hosts::new(4).and_then(|hosts| Slurm::on(hosts, "")) else { return };
    let run = |starter, arguments: &str, code| {
        linkgauge(&slurm, mpi, starter, arguments).finish().exits(code).json()
    };
    let all = ["host1", "host2", "host3", "host4"];
    let few = "run put-lat -e 1 -n 2 -w 0 --budget 0.002 --format json";
    let part = "this measured 2 of the job's 4 hosts: host1, host2";

    let report = run("salloc -N4", &format!("{few} --pairs all"), 0);
    assert_eq!((hosts_of(&report), points(&report, "ok").len()), (all.to_vec(), 12));
    assert!(!report["notes"].to_string().contains("of the job's"), "{report}");
    let report = run("env CUDA_VISIBLE_DEVICES= salloc -N4 -n5", "check memset --format json", 2);
    assert_eq!(hosts_of(&report), [&["host1"], &all[..]].concat());

    for (starter, pes) in [("salloc -N4 --ntasks-per-node=2", 2), ("srun -N4 --mpi=pmix", 4)] {
        let report = run(starter, few, 0);
        assert_eq!(hosts_of(&report), all[..pes]);
        assert!(report["notes"].to_string().contains(part), "{report}");
    }
}

#[test]
fn the_sites_plugin_is_used_if_it_suits_and_the_users_in_any_case() {
    let (Some(open_mpi), Some(mpich)) = (Mpi::open_mpi(), Mpi::mpich()) else { return };
    let Some(slurm) = Slurm::new() else { return };
    let offered = slurm.command("srun --mpi=list").finish();
    let offered = offered.stdout + &offered.stderr;
    let versioned =
        offered.split([' ', ',', '\n']).find(|word| word.starts_with("pmix_v")).unwrap();
    drop(slurm);
    let default = format!("MpiDefault={versioned}");
    let Some(slurm) = Hosts::new(2).and_then(|hosts| Slurm::on(hosts, &default)) else { return };
    let run = |mpi, starter| linkgauge(&slurm, mpi, starter, QUICK).finish();
    for (mpi, plugin) in [(open_mpi, versioned), (mpich, "pmi2")] {
        let report = run(mpi, "salloc -N2").exits(0).json();
        assert_eq!(report["run"]["environment"]["SLURM_MPI_TYPE"], plugin);
    }
    run(mpich, "salloc -N2 env SLURM_MPI_TYPE=none").exits(64).says("mismatch");
}

#[test]
fn a_command_typed_into_sruns_shell_starts_a_job() {
    let (Some(mpi), Some(script)) = (Mpi::mpich(), need_program("script")) else { return };
    let Some(slurm) = Hosts::new(2).and_then(|hosts| Slurm::on(hosts, "MpiDefault=pmix")) else {
        return;
    };
    // The second task is a shell too, but has no terminal and is never typed into.
    let typed = format!(
        "[ -t 0 ] || exit 0; linkgauge {QUICK} --output typed --worker {}; exit",
        mpi.worker.display()
    );
    fs::write(slurm.folder().join("rc"), format!("PROMPT_COMMAND='{typed}'")).unwrap();
    let shell = "'srun -N2 --pty bash --rcfile rc -i'";
    slurm
        .command(&format!("{} --quiet --return /dev/null --command {shell}", script.display()))
        .finish()
        .exits(0);
    let report = slurm.command("linkgauge show --format json typed").finish().json();
    assert_eq!((hosts_of(&report), points(&report, "ok").len()), (vec!["host1", "host2"], 1));
}

#[test]
fn under_srun_pes_are_bound_within_the_jobs_cpus_unless_the_user_binds() {
    let Some(mpi) = Mpi::open_mpi() else { return };
    // Slurm must be told the machine's true shape, to bind by it.
    let found = linkgauge_tests::command("slurmd", "-C").finish().stdout;
    let shape = found.split_whitespace().filter(|word| {
        ["CPUs=", "Sockets", "Cores", "Threads", "Boards"].iter().any(|name| word.starts_with(name))
    });
    let settings =
        format!("TaskPlugin=task/affinity\nNodeName=DEFAULT {}", Vec::from_iter(shape).join(" "));
    let Some(slurm) = Hosts::new(2).and_then(|hosts| Slurm::on(hosts, &settings)) else { return };
    let bound = |starter, flags| {
        let report = linkgauge(&slurm, mpi, starter, &format!("{QUICK} -n 2 -w 0 {flags}"))
            .finish()
            .exits(0)
            .json();
        Vec::from_iter(cpus(&report).into_iter().map(String::from))
    };
    let on_two_hosts = bound("env OMPI_MCA_mpi_yield_when_idle=1 salloc -N2 --exclusive", "--np 4");
    assert!(
        on_two_hosts[0] != on_two_hosts[1] && on_two_hosts[..2] == on_two_hosts[2..],
        "{on_two_hosts:?}"
    );
    assert_eq!(bound("salloc -N1 --exclusive env SLURM_CPU_BIND=map_cpu:1,0", ""), ["1", "0"]);

    let owned = slurm.ask("srun -n1 grep Cpus_allowed_list /proc/self/status");
    let owned = owned.split_whitespace().last().unwrap();
    let within = bound("salloc -n1", "");
    assert!(
        within.iter().flat_map(|list| list.split([',', '-'])).all(|cpu| owned.contains(cpu)),
        "{within:?} {owned}"
    );
}
