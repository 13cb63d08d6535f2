//! `linkgauge campaign` on real jobs.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use linkgauge_tests::{
    Execute, Hosts, Mpi, Slurm, linkgauge, on_both_mpis, wait_until, worker_path,
};
use serde_json::{Value, json};
use tempfile::TempDir;

/// A folder with `campaign.toml`, and with `spy`: a worker that first notes where and how it runs.
struct Desk(TempDir);

impl Desk {
    fn new(launches: usize, configurations: &str) -> Self {
        Self::with_worker(&worker_path(), launches, configurations)
    }

    fn with_worker(worker: &Path, launches: usize, configurations: &str) -> Self {
        let desk = Self(TempDir::new().unwrap());
        let run = "atomic-lat -a fetch_add --budget 0.002 --transport shm";
        let text = format!("launches = {launches}\nrun = [\"{run}\"]\n{configurations}");
        fs::write(desk.at("campaign.toml"), text).unwrap();
        let (home, worker) = (desk.0.path().display(), worker.display());
        let spy = format!(
            "#!/bin/sh\nif [ \"$1\" != --describe ]; then\n\
             printf '%s\\n' \"$(hostname)|$ONE|$TWO\" >> {home}/seen\n\
             cat /proc/$PPID/cmdline >> {home}/arguments\n\
             [ \"$ONE\" != crash ] || kill -SEGV $$\n\
             [ \"$ONE\" != wait ] || [ ! -e {home}/out/2-b/launch-001.jsonl ] || [ -e {home}/go ] ||\n\
             {{ touch {home}/waiting; exec sleep 100; }}\nfi\nexec {worker} \"$@\"\n"
        );
        fs::write(desk.at("spy"), spy).unwrap();
        fs::set_permissions(desk.at("spy"), fs::Permissions::from_mode(0o755)).unwrap();
        desk
    }

    fn at(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.at(name)).unwrap()
    }

    fn linkgauge(&self, arguments: &str) -> Command {
        let mut command = linkgauge(arguments);
        command.current_dir(&self.0);
        command
    }

    fn campaign(&self, flags: &str) -> Command {
        self.linkgauge(&format!("campaign campaign.toml --output out {flags}"))
    }

    fn launch(&self, file: &str) -> Value {
        self.linkgauge(&format!("show --format json out/{file}")).finish().exits(0).json()
    }

    /// `host|$ONE|$TWO` for each worker that the spy has seen, sorted.
    fn seen(&self) -> Vec<String> {
        let mut lines: Vec<String> = self.read("seen").lines().map(Into::into).collect();
        lines.sort();
        lines
    }
}

fn listing(folder: &Path) -> Vec<String> {
    let names = fs::read_dir(folder).unwrap().map(|e| e.unwrap().file_name().display().to_string());
    let mut names: Vec<_> = names.collect();
    names.sort();
    names
}

#[test]
fn tcp_loses_to_shared_memory_in_the_recorded_order() {
    let ucx = |name: &str| {
        format!("[[config]]\nname = '{name}'\nargs = '--transport ucx'\nenv.UCX_TLS = '{name}'\n")
    };
    let desk = Desk::new(6, &(ucx("sm") + &ucx("tcp")));
    let done = desk.campaign("--seed 3 --fail-if-slower --format json").finish().exits(3);
    let found = done.says("tcp is slower at 1 point").says(" left").json();
    let point = &found["comparisons"][0];
    assert_eq!(
        [&point["baseline"], &point["candidate"], &point["verdict"]],
        ["sm", "tcp", "slower"]
    );
    let differences = found["differences"].as_array().unwrap();
    assert!(differences.contains(&json!({"what": "UCX_TLS", "values": ["sm", "tcp"]})), "{found}");
    assert!(desk.read("out/report.html").contains(" beats "));

    let manifest: Value = serde_json::from_str(&desk.read("out/campaign.json")).unwrap();
    let order = |block: usize| {
        let started = |folder| {
            desk.launch(&format!("{folder}/launch-00{block}.jsonl"))["run"]["started"].as_f64()
        };
        if started("1-sm") < started("2-tcp") { [0, 1] } else { [1, 0] }
    };
    let blocks: Vec<_> = (1..=6).map(order).collect();
    assert_eq!((&manifest["seed"], &manifest["blocks"]), (&json!(3), &json!(blocks)));
    assert!(blocks.contains(&[0, 1]) && blocks.contains(&[1, 0]));

    assert_eq!(desk.linkgauge("compare out --format json").finish().exits(0).json(), found);
    let loose = desk.linkgauge("compare out/2-tcp out/1-sm --fail-if-slower --format json");
    let reversed = { loose }.finish().exits(0).json();
    assert_eq!(
        (&reversed["paired"], &reversed["comparisons"][0]["verdict"]),
        (&json!(true), &json!("faster"))
    );
}

#[test]
fn strings_reach_no_shell_and_names_stay_text() {
    let desk = Desk::new(
        1,
        r#"[[config]]
        name = "../../<script>alert(1)</script>"
        worker = "spy"
        env = { ONE = "$(touch pwned); `touch pwned` * 'a' \"b\"" }
        [[config]]
        name = "=cmd|\u001b[2J/.."
        worker = "spy"
        env = { TWO = 2, API_TOKEN = "hunter2" }
        [[config]]
        name = "日本"
        launcher = "touch a;b $HOME '>c' --"
        "#,
    );
    let done = desk.campaign("--format csv").finish().exits(1);
    assert!(done.stdout.contains(",'=cmd|") && !(done.stdout + &done.stderr).contains('\x1b'));
    let variables = desk.seen().into_iter().map(|line| line.split_once('|').unwrap().1.to_owned());
    let one = r#"$(touch pwned); `touch pwned` * 'a' "b"|"#;
    assert_eq!(Vec::from_iter(variables), [one, one, "|2", "|2"]);
    let made = listing(desk.0.path());
    assert!(["a;b", "$HOME", ">c"].iter().all(|name| made.contains(&name.to_string())), "{made:?}");
    assert!(!made.contains(&"pwned".into()));
    // A name in a rank's arguments would make the configurations differ by its length.
    assert!(!desk.read("arguments").contains("alert"));
    let saved = ["1-script-alert-1-script", "2-cmd-2j", "3", "campaign.json", "report.html"];
    assert_eq!(listing(&desk.at("out")), saved);
    assert!(!desk.read("out/report.html").contains("<script"));
    for file in ["campaign.json", "report.html", "2-cmd-2j/launch-001.jsonl"] {
        assert!(!desk.read(&format!("out/{file}")).contains("hunter2"), "{file}");
    }
}

#[test]
fn a_stopped_campaign_resumes_unless_its_file_has_changed() {
    let desk = Desk::new(
        2,
        "[[config]]\nname = 'a'\n[[config]]\nname = 'b'\nworker = 'spy'\nenv.ONE = 'wait'\n",
    );
    // The spy holds up the second launch of b.
    for signal in [libc::SIGKILL, libc::SIGINT] {
        let running = desk.campaign("").start();
        wait_until("the spy", || desk.at("waiting").exists().then_some(()));
        desk.campaign("").finish().exits(1).says("another campaign is running");
        running.signal(running.pid(), signal);
        let stopped = running.finish();
        if signal == libc::SIGINT {
            stopped.exits(1).says("the same command resumes");
        }
        fs::remove_file(desk.at("waiting")).unwrap();
        assert_eq!(listing(&desk.at("out/2-b")), ["launch-001.jsonl"]);
    }
    desk.linkgauge("compare out").finish().exits(0).prints("is unfinished");
    let (first, text) = (desk.read("out/1-a/launch-001.jsonl"), desk.read("campaign.toml"));
    fs::write(desk.at("campaign.toml"), text.replace("0.002", "0.003")).unwrap();
    desk.campaign("").finish().exits(64).says("has changed");

    fs::write(desk.at("campaign.toml"), text).unwrap();
    fs::write(desk.at("go"), "").unwrap();
    desk.campaign("")
        .finish()
        .exits(0)
        .says("resuming")
        .prints("b (2 launches) against a (2 launches)");
    assert_eq!(desk.read("out/1-a/launch-001.jsonl"), first);
    let workers = desk.seen().len();
    desk.campaign("").finish().exits(0).says("4 of 4 launches are done");
    assert_eq!(desk.seen().len(), workers);
}

#[test]
fn a_crash_is_reported_and_the_rest_go_on() {
    let desk = Desk::new(
        2,
        "[[config]]\nname = 'a'\n[[config]]\nname = 'bad'\nworker = 'spy'\nenv.ONE = 'crash'\n\
         [[config]]\nname = 'c'\n",
    );
    let found = desk.campaign("--format json").finish().exits(1).says("bad failed").json();
    assert_eq!(found["comparisons"][0]["candidate_level"]["launches"], 2);
    assert_eq!(
        [&found["comparisons"][0]["candidate"], &found["gaps"][0]["configuration"]],
        ["c", "bad"]
    );
    assert!(desk.read("out/report.html").contains("SIGSEGV"));
    let mut gate = desk.linkgauge("compare out --fail-if-slower");
    gate.finish().exits(3).says("bad failed or was cut short in 2 of 2 launches");
}

#[test]
fn a_bad_file_or_folder_is_refused_before_anything_runs() {
    let good = "[[config]]\nname = 'a'\nworker = 'spy'\n[[config]]\nname = 'b'\n";
    let desk = Desk::new(6, &format!("{good}args = '--transport pigeon'\n"));
    desk.campaign("").finish().exits(64).says("line 8").says("pigeon");
    assert_eq!(listing(desk.0.path()), ["campaign.toml", "spy"]);

    let desk = Desk::new(6, good);
    fs::create_dir(desk.at("out")).unwrap();
    fs::write(desk.at("out/report.html"), "mine").unwrap();
    desk.campaign("").finish().exits(1).says("belongs to no campaign");
    assert_eq!((desk.read("out/report.html"), desk.at("seen").exists()), ("mine".into(), false));
}

on_both_mpis! {
    fn variables_reach_both_hosts_and_no_other_configuration(mpi) {
        let Some(hosts) = Hosts::new(2) else { return };
        let launcher = json!(shell_words::join(hosts.launcher(mpi, "")));
        let configuration = |name: &str| {
            format!(
                "[[config]]\nname = '{name}'\nargs = '--transport ucx'\nworker = 'spy'\n\
                 launcher = {launcher}\nenv.{name} = 'a \"b\" $c'\n"
            )
        };
        let desk = Desk::with_worker(&mpi.worker, 1, &(configuration("ONE") + &configuration("TWO")));
        desk.campaign("").finish().exits(0);
        let expected = ["host1|V|", "host1||V", "host2|V|", "host2||V"];
        assert_eq!(desk.seen(), expected.map(|line| line.replace('V', "a \"b\" $c")));
        // Other users can read a process's arguments, and a value may be a secret.
        assert!(desk.read("arguments").contains("ucx") && !desk.read("arguments").contains("$c"));
    }
}

#[test]
fn in_an_allocation_each_launch_is_a_job_step() {
    let Some(slurm) = Slurm::new() else { return };
    let configuration =
        |name| format!("[[config]]\nname = '{name}'\nworker = 'spy'\nenv.{name} = 'x'\n");
    let desk = Desk::new(1, &(configuration("ONE") + &configuration("TWO")));
    let campaign =
        format!("linkgauge campaign {0}/campaign.toml --output {0}/out", desk.0.path().display());
    slurm.command(&format!("salloc -N 1 -n 2 {campaign}")).finish().exits(0);
    let variables = desk.seen().into_iter().map(|line| line.split_once('|').unwrap().1.to_owned());
    assert_eq!(Vec::from_iter(variables), ["x|", "x|", "|x", "|x"]);
    assert_eq!(desk.launch("2-two/launch-001.jsonl")["run"]["slurm"]["nodes"], "host1");
    let refused = slurm.command(&format!("srun -n 2 {campaign}")).finish().exits(64);
    assert_eq!(refused.stderr.matches("starts its own jobs").count(), 1);
}

#[test]
fn asking_open_mpi_for_tcp_in_vain_is_called_out() {
    let Some(mpi) = Mpi::open_mpi() else { return };
    let configuration =
        |name| format!("[[config]]\nname = '{name}'\nargs = '--transport mpi'\nworker = 'spy'\n");
    let both = configuration("default") + &configuration("tcp") + "env.OMPI_MCA_btl = 'self,tcp'";
    let done = Desk::with_worker(&mpi.worker, 1, &both).campaign("--format csv").finish();
    done.exits(0).says("differ in OMPI_MCA_btl, yet both used the same path");
}
