//! Output that cannot be written is found out early, or costs only the file.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use linkgauge_tests::{
    Execute, command, launcher_path, linkgauge, need_root, on_both_mpis, wait_until,
};
use tempfile::TempDir;

use super::{LONG, Saved, points};

const QUICK: &str = "run put-lat -e 1 --budget 0.005";

on_both_mpis! {
    fn an_existing_file_is_kept_and_no_rank_is_left_waiting(mpi) {
        let saved = Saved::new();
        fs::write(&saved.path, "precious").unwrap();
        let arguments = format!("{QUICK} {} --timeout 1000", saved.flag());
        for mut job in [mpi.alone(&arguments), mpi.mpirun("-np 2", &arguments)] {
            let ended = job.finish().exits(1).says("--force");
            assert_eq!((ended.stderr.matches("error:").count(), &*ended.stdout), (1, ""), "{ended}");
        }
        assert_eq!(fs::read_to_string(&saved.path).unwrap(), "precious");
    }
}

#[test]
fn a_refused_request_neither_leaves_a_file_nor_costs_one() {
    let saved = Saved::new();
    let too_large = format!("run put-bw -b 900T --transport shm {}", saved.flag());
    linkgauge(&too_large).finish().exits(64);
    assert!(!saved.path.exists());
    fs::write(&saved.path, "precious").unwrap();
    linkgauge(&too_large).arg("--force").finish().exits(64);
    assert_eq!(fs::read_to_string(&saved.path).unwrap(), "precious");

    linkgauge(&format!("{QUICK} --force --label new {}", saved.flag())).finish().exits(0);
    let report = saved.report();
    assert_eq!((points(&report, "ok").len(), &report["run"]["label"]), (1, &"new".into()));
}

#[test]
fn force_keeps_the_old_result_if_nothing_is_measured() {
    let saved = Saved::new();
    fs::write(&saved.path, "precious").unwrap();
    let forced = |arguments: &str| linkgauge(&format!("{arguments} --force {}", saved.flag()));
    for (arguments, variable, value, code) in [
        ("run put-lat --transport cuda-ipc", "CUDA_VISIBLE_DEVICES", "", 2),
        ("check memset --np 1", "CUDA_VISIBLE_DEVICES", "", 2),
        (QUICK, "OMPI_MCA_pml", "absent", 1),
    ] {
        forced(arguments).env(variable, value).finish().exits(code).says("is unchanged");
        assert_eq!(fs::read_to_string(&saved.path).unwrap(), "precious", "{arguments}");
    }

    let job = forced("run put-lat -e 1 -w 900M --transport mpi").start();
    wait_until("the first point to begin", || job.stderr().contains("[1/1]").then_some(()));
    assert!(job.signal(job.pid(), libc::SIGINT));
    job.finish().exits(1).says("is unchanged");
    assert_eq!(fs::read_to_string(&saved.path).unwrap(), "precious");
}

#[test]
fn a_forced_job_that_is_killed_keeps_its_points_behind_the_same_link() {
    let saved = Saved::new();
    let real = saved.path.with_file_name("real");
    fs::write(&real, "old").unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&real, &saved.path).unwrap();
    let job = linkgauge(&format!("{LONG} --force {}", saved.flag())).start();
    saved.under_way(&job);
    assert!(job.signal(job.pid(), libc::SIGKILL));
    job.finish();
    assert!(points(&saved.report(), "ok").len() >= 3 && saved.path.is_symlink());
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_full_disk_does_not_cost_the_old_result() {
    let Some(()) = need_root() else { return };
    let folder = TempDir::new().unwrap();
    let script = format!(
        r#"mount -t tmpfs -o size=4k tmpfs "$1" && echo precious > "$1/result" &&
        ! "$0" {QUICK} --force --output "$1/result" && cat "$1/result" && ls -A "$1""#
    );
    let mut job = command("unshare", "--mount sh -c");
    let ended = job.arg(script).arg(launcher_path()).arg(folder.path()).finish();
    let ended = ended.exits(0).says("No space left");
    assert!(ended.stdout.ends_with("precious\nresult\n"), "{ended}");
}

#[test]
fn a_log_or_a_pipe_that_the_shell_has_opened_is_added_to() {
    for output in
        ["/dev/stdout --force >> $1", "/dev/fd/3 --force 3>> $1", "/dev/stdout | cat >> $1"]
    {
        let saved = Saved::new();
        fs::write(&saved.path, "precious\n").unwrap();
        let mut shell = command("bash", "-o pipefail -c");
        shell.arg(format!("\"$0\" {QUICK} --output {output}")).arg(launcher_path());
        shell.arg(&saved.path).finish().exits(0);
        assert!(fs::read_to_string(&saved.path).unwrap().starts_with("precious\n"), "{output}");
        assert_eq!(saved.records("point").len(), 1, "{output}");
    }
}

#[test]
fn a_file_that_cannot_be_written_is_found_before_measuring() {
    for output in ["/absent/result.jsonl", "/dev/full --force", "/tmp --force"] {
        let ended = linkgauge(&format!("{QUICK} --output {output}")).finish();
        assert_eq!(ended.exits(1).says("cannot write").stdout, "");
    }
}

#[test]
fn when_the_disk_fills_the_table_still_prints() {
    let Some(()) = need_root() else { return };
    let folder = TempDir::new().unwrap();
    let script = r#"mount -t tmpfs -o size=4k tmpfs "$1" &&
        exec "$0" run atomic-bw -a add -e 4K --budget 0.005 --format json --output "$1/result""#;
    let mut job = command("unshare", "--mount sh -c");
    let ended = job.arg(script).arg(launcher_path()).arg(folder.path()).finish();
    assert_eq!(points(&ended.exits(1).says("No space left").json(), "ok").len(), 10);
}

#[test]
fn a_closed_stdout_ends_quietly_and_a_full_one_does_not() {
    let shell =
        |script: &str| command("bash", "-o pipefail -c").arg(script).arg(launcher_path()).finish();
    let ended = shell(&format!("\"$0\" {QUICK} | true")).exits(0);
    assert!(!ended.stderr.contains("error") && !ended.stderr.contains("panic"), "{ended}");
    shell(&format!("\"$0\" {QUICK} 2>&1 | true")).exits(0);
    shell(&format!("\"$0\" {QUICK} > /dev/full")).exits(1).says("standard output");
}

#[test]
fn a_home_that_cannot_be_written_does_not_matter() {
    linkgauge(QUICK).env("HOME", "/proc").env_remove("XDG_CACHE_HOME").finish().exits(0);
}
