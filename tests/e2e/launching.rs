//! Starting a job or joining one, and what comes out of it.

use std::fs;
use std::process::Command;

use linkgauge_tests::{
    Execute, Hosts, Mpi, Slurm, command, linkgauge, need_program, on_both_mpis, wait_until,
};
use serde_json::Value;

use crate::faults::{Saved, points};

const QUICK: &str = "run atomic-bw -a add -e 16 --budget 0.005";

pub fn cpus(report: &Value) -> Vec<&str> {
    report["run"]["pes"].as_array().unwrap().iter().map(|pe| pe["cpus"].as_str().unwrap()).collect()
}

on_both_mpis! {
    fn alone_or_under_mpirun_one_result_is_printed_and_saved(mpi) {
        let saved = Saved::new();
        let arguments = format!("{QUICK} --label 'a \"b\"' --format json --force {}", saved.flag());
        for mut job in [mpi.alone(&arguments), mpi.mpirun("-np 2", &arguments)] {
            let ended = job.finish().exits(0);
            assert_eq!(ended.stderr, "[1/2] atomic-bw add 8 B, PE 0 to PE 1\n");
            let report = ended.json();
            assert_eq!((points(&report, "ok").len(), cpus(&report).len()), (2, 2));
            assert_eq!((&report["complete"], &report["run"]["label"]), (&true.into(), &"a \"b\"".into()));
            assert_eq!(report["run"]["arguments"][1], "atomic-bw");
            assert_eq!(saved.report(), report);
        }
    }

    fn a_waiver_exits_2_with_its_reason_unless_strict(mpi) {
        let waived = "run atomic-lat -a add --transport cuda-ipc";
        let strict = format!("{waived} --strict");
        for (mut job, code) in
            [(mpi.alone(waived), 2), (mpi.mpirun("-np 2", waived), 2), (mpi.alone(&strict), 1)]
        {
            job.env("CUDA_VISIBLE_DEVICES", "").finish().exits(code).says("waived: ");
        }
    }

    fn more_pes_than_cores_stay_within_taskset(mpi) {
        let job = mpi.alone(&format!("{QUICK} --np 3 --pairs ring --format json"));
        let mut confined = command("taskset", "-c 0");
        let report = confined.arg(job.get_program()).args(job.get_args()).finish().exits(0).json();
        assert_eq!((cpus(&report), points(&report, "ok").len()), (vec!["0"; 3], 6));
    }

    fn a_job_spans_two_hosts(mpi) {
        let Some(hosts) = Hosts::new(2) else { return };
        let arguments = "run put-lat -e 1 --budget 0.005 --timeout 8 --format json";
        let ended = hosts.mpirun(mpi, "", arguments).env("OMPI_MCA_osc", "pt2pt").finish();
        let report = ended.exits(0).json();
        assert_eq!(points(&report, "ok").len(), 1);
        assert_eq!(report["run"]["pes"][1]["host"], "host2");
        assert!(!report["notes"].to_string().contains("has not heard from"), "{report}");
    }

    fn no_planted_secret_is_saved(mpi) {
        let saved = Saved::new();
        let mut job = mpi.alone(&format!("{QUICK} --format json {}", saved.flag()));
        for name in [
            "AWS_SECRET_ACCESS_KEY",
            "DATABASE_URL",
            "OMPI_MCA_api_token",
            "OMPI_JOB_SECRET",
            "PMIX_MCA_password",
            "PMIX_CREDENTIAL",
            "SLURM_JWT",
            "UCX_AUTH_KEY",
            "NVSHMEM_LICENSE_KEY",
        ] {
            job.env(name, "hunter2");
        }
        let ended = job.env("NVSHMEM_DISABLE_P2P", "0").finish().exits(0);
        assert_eq!(ended.json()["run"]["environment"]["NVSHMEM_DISABLE_P2P"], "0");
        for text in [ended.stdout, fs::read_to_string(&saved.path).unwrap()] {
            for secret in ["hunter2", "precondition_transports", "leader_token"] {
                assert!(!text.contains(secret), "{secret} in {text}");
            }
        }
    }
}

#[test]
fn pes_get_cores_of_their_own() {
    let report = linkgauge(QUICK).arg("--format=json").finish().exits(0).json();
    let several = std::thread::available_parallelism().unwrap().get() > 1;
    assert!(!several || cpus(&report)[0] != cpus(&report)[1], "{:?}", cpus(&report));
}

#[test]
fn every_thread_of_a_pe_is_bound_unless_the_user_binds() {
    let Some(mpi) = Mpi::open_mpi() else { return };
    let allowed = |status: &std::path::Path| {
        let status = fs::read_to_string(status).unwrap();
        let list = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"));
        list.unwrap().trim().to_owned()
    };
    let saved = Saved::new();
    let job = mpi.alone(&format!("run atomic-bw {}", saved.flag())).start();
    saved.under_way(&job);
    let pe = saved.records("run").pop().unwrap()["pes"][1].clone();
    let threads = fs::read_dir(format!("/proc/{}/task", pe["pid"])).unwrap();
    let lists =
        Vec::from_iter(threads.map(|thread| allowed(&thread.unwrap().path().join("status"))));
    assert!(lists.len() > 1 && lists.iter().all(|list| pe["cpus"] == **list), "{lists:?} {pe}");
    job.signal(job.pid(), libc::SIGTERM);
    job.finish();

    let mut unbound = mpi.alone(&format!("{QUICK} --format json"));
    let report = unbound.env("OMPI_MCA_hwloc_base_binding_policy", "none").finish().exits(0).json();
    assert_eq!(cpus(&report), [&allowed("/proc/self/status".as_ref()); 2]);
}

#[test]
fn a_changed_mpicc_stops_the_build_with_the_remedy() {
    let (Some(open_mpi), Some(mpich)) = (Mpi::open_mpi(), Mpi::mpich()) else { return };
    let mut cargo = mpich.rebuild_with(open_mpi).or(open_mpi.rebuild_with(mpich)).unwrap();
    // Not under the tests' time-out: another build may hold cargo's lock.
    let built = cargo.output().unwrap();
    let said = String::from_utf8_lossy(&built.stderr);
    assert!(!built.status.success() && said.contains("cargo clean -p mpi-sys"), "{said}");
}

#[test]
fn a_perftest_job_script_carries_over() {
    let mut job = linkgauge("run atomic-bw -b 4 --max_size 16 -n 10 -w 5 -a inc -s thread");
    let ended = job.env("NVSHMEM_MACHINE_READABLE_OUTPUT", "1").finish().exits(0);
    let ended = ended.says("first whole word").says("--scope has no effect");
    assert_eq!(ended.stdout.matches("&&&& PERF").count(), 2, "{ended}");
}

#[test]
fn without_a_gpu_checks_are_waived_in_junit_too() {
    let mut job = linkgauge("check memset --np 1 --format junit");
    job.env("CUDA_VISIBLE_DEVICES", "").finish().exits(2).prints("<skipped").says("waived: ");
}

#[test]
fn list_says_what_can_run_and_why_the_rest_cannot() {
    let listed = linkgauge("list").env("CUDA_VISIBLE_DEVICES", "").finish().exits(0);
    listed.prints("shm            can run").prints("cuda-ipc       cannot run").prints("(no ");
}

/// All that a terminal gets from a shell's `line`, in which `$JOB` is `job`.
fn on_a_terminal(job: &Command, line: &str) -> Option<String> {
    let words = [job.get_program()].into_iter().chain(job.get_args());
    let job = shell_words::join(words.map(|word| word.to_str().unwrap()));
    let mut terminal = command(need_program("script")?, "--quiet --return /dev/null --command");
    terminal.arg(format!("stty cols 100 rows 40 tostop; {}", line.replace("$JOB", &job)));
    Some(terminal.env("TERM", "xterm").env_remove("NO_COLOR").finish().exits(0).stdout)
}

on_both_mpis! {
    fn a_terminal_gets_a_bar_with_the_time_left_and_a_log_gets_lines(mpi) {
        let home = tempfile::tempdir().unwrap();
        let file = home.path().join("file");
        let saved = || fs::read_to_string(&file).unwrap();
        let run = "run atomic-bw -a add -e 256 --transport shm --format csv";
        let joined = mpi.mpirun("-np 2", run);
        for job in [&mpi.alone(run), &joined] {
            let Some(shown) = on_a_terminal(job, &format!("$JOB > {file:?}")) else { return };
            assert!(shown.contains("=>") && shown.contains(" left, atomic-bw add"), "{shown}");
            assert!(!shown.contains("[1/6]"), "{shown}");
            assert_eq!((saved().lines().count(), saved().contains('\r')), (7, false));
        }
        let shown = on_a_terminal(&joined, &format!("$JOB 2> {file:?}")).unwrap();
        assert!(shown.starts_with("benchmark,"), "{shown}");
        assert!(saved().starts_with("[1/6] atomic-bw") && !saved().contains('\r'), "{}", saved());
    }
}

#[test]
fn under_srun_a_terminal_gets_lines_with_the_time_left() {
    let Some(script) = need_program("script") else { return };
    let (Some(mpi), Some(slurm)) = (Mpi::open_mpi(), Slurm::new()) else { return };
    let sizes = Vec::from_iter((1..=500).map(|words| (8 * words).to_string())).join(",");
    let run = format!("run atomic-bw --sizes {sizes} --worker {}", mpi.worker.display());
    let mut terminal = slurm.command("sh -c");
    terminal
        .arg(format!("{script:?} -qfc 'srun -N1 -n2 --mpi=pmix linkgauge {run}' /dev/null >&2"));
    let job = terminal.env("TERM", "xterm").start();
    let shown = wait_until("the time left", || Some(job.stderr()).filter(|s| s.contains(" left")));
    assert!(shown.contains("[1/6500] atomic-bw") && !shown.contains("=>"), "{shown}");
}
