//! The variables in a result: each rank's settings, and nobody's secrets.

use std::fs;

use linkgauge_tests::{Execute, Hosts, Slurm, linkgauge, on_both_mpis, repository};
use serde_json::{Value, json};
use tempfile::TempDir;

const QUICK: &str = "run put-lat -e 1 --budget 0.005 --format json";

/// Runs the command that follows it, with other settings on rank 1.
const ODD_RANK_1: &str = r#"sh -c 'rank=${OMPI_COMM_WORLD_RANK:-$PMI_RANK}
    export CUDA_VISIBLE_DEVICES=$rank UCX_RNDV_THRESH=8k UCX_ZCOPY_THRESH=1k FI_TOKEN=hunter$rank
    [ $rank != 1 ] || { export UCX_RNDV_THRESH=32k; unset UCX_ZCOPY_THRESH; }; exec "$@"' sh"#;

fn differences(report: &Value) -> Vec<&Value> {
    report["run"]["pes"].as_array().unwrap().iter().map(|pe| &pe["environment"]).collect()
}

on_both_mpis! {
    fn each_rank_records_how_it_differs_from_rank_0(mpi) {
        let report = mpi.mpirun(&format!("-np 2 {ODD_RANK_1}"), QUICK).finish().exits(0).json();
        let odd = json!({"UCX_RNDV_THRESH": "32k", "UCX_ZCOPY_THRESH": null, "FI_TOKEN": "(withheld)"});
        assert_eq!(differences(&report), [&Value::Null, &odd]);
        assert_eq!(report["run"]["environment"]["UCX_RNDV_THRESH"], "8k");
    }

    fn mpirun_adds_no_differences_on_another_host(mpi) {
        let Some(hosts) = Hosts::new(2) else { return };
        let report = hosts.mpirun(mpi, "", QUICK).env("OMPI_MCA_osc", "pt2pt").finish().exits(0).json();
        assert_eq!(differences(&report), [&Value::Null; 2]);
    }

    fn nor_does_srun(mpi) {
        let Some(slurm) = Slurm::new() else { return };
        let mut job = slurm.command(&format!("salloc -N1 -n2 linkgauge {QUICK} --worker"));
        let report = job.arg(&mpi.worker).finish().exits(0).json();
        assert_eq!(differences(&report), [&Value::Null; 2]);
    }
}

#[test]
fn other_libraries_settings_are_recorded_without_their_launchers_plumbing() {
    let settings = "I_MPI_FABRICS I_MPI_PIN_DOMAIN MV2_USE_CUDA MVP_IBA_HCA NCCL_ALGO PRTE_MCA_hwloc_x PSM2_DEVICES PSM3_NIC";
    let plumbing = "I_MPI_HYDRA_UUID I_MPI_INFO_SERIAL I_MPI_PIN_DOM I_MPI_PIN_INFO I_MPI_PIN_MAPPING \
                    MV2_COMM_WORLD_RANK NCCL_COMM_ID PRTE_MCA_plm_slurm_args PSM3_UUID";
    let mut job = linkgauge(QUICK);
    job.envs(settings.split(' ').chain(plumbing.split(' ')).map(|name| (name, "1")));
    let report = job.env("NCCL_API_TOKEN", "hunter2").finish().exits(0).json();
    let recorded = &report["run"]["environment"];
    assert!(settings.split(' ').all(|name| recorded[name] == "1"), "{recorded}");
    assert!(plumbing.split(' ').all(|name| recorded[name].is_null()), "{recorded}");
    assert_eq!(recorded["NCCL_API_TOKEN"], "(withheld)");
}

#[test]
fn a_campaign_stores_and_shows_no_secret() {
    let folder = TempDir::new().unwrap();
    let file = r#"launches = 1
        run = ["put-lat -e 1 --budget 0.005"]
        [[config]]
        name = "a"
        launcher = "API_TOKEN=hunter2 UCX_RNDV_THRESH=8k mpirun.openmpi -np 2 --allow-run-as-root --oversubscribe"
        env = { FI_A = "https://h/?sig=hunter2", FI_B = "Bearer hunter2", FI_C = "user:hunter2@host" }
        [[config]]
        name = "b API_TOKEN=hunter2"
        launcher = "nice API_TOKEN=hunter2 mpirun"
        "#;
    let campaign = |text: &str| {
        fs::write(folder.path().join("c.toml"), text).unwrap();
        let ended = linkgauge("campaign c.toml --output out").current_dir(&folder).finish();
        assert!(!ended.stdout.contains("hunter2") && !ended.stderr.contains("hunter2"), "{ended}");
        ended
    };
    campaign(&file.replace("@host\"", "@host")).exits(64).says("c.toml, line");
    campaign(file).exits(1).says("API_TOKEN=(withheld)");
    let read = |name: &str| fs::read_to_string(folder.path().join("out").join(name)).unwrap();
    let launches = ["1-a/launch-001.jsonl", "2-b-api-token-withheld/launch-001.jsonl"];
    for name in launches.into_iter().chain(["campaign.json", "report.html"]) {
        assert!(!read(name).contains("hunter2"), "{name}");
    }
    for stored in [r#""UCX_RNDV_THRESH":"8k""#, r#""FI_B":"(withheld)""#, r#""status":"ok""#] {
        assert!(read(launches[0]).contains(stored), "{stored}");
    }
}

#[test]
fn secrets_in_a_stored_result_go_into_no_report() {
    let clean = fs::read_to_string(repository().join("results/tests/fixtures/format-1.jsonl"));
    let mut lines = Vec::new();
    for line in clean.unwrap().lines() {
        let mut record: Value = serde_json::from_str(line).unwrap();
        if record["record"] == "run" {
            record["environment"]["UCX_A"] = "Bearer hunter2".into();
            lines.push(
                json!({"record": "error", "text": "cannot start API_TOKEN=hunter2: No such"}),
            );
        }
        lines.push(record);
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, lines.iter().map(|line| format!("{line}\n")).collect::<String>()).unwrap();
    for format in ["json", "html", "table"] {
        let shown = linkgauge(&format!("show --format {format}")).arg(file.path()).finish();
        let shown = shown.prints("(withheld)");
        assert!(!shown.stdout.contains("hunter2") && !shown.stderr.contains("hunter2"), "{shown}");
    }
}
