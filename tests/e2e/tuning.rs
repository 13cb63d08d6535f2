//! A campaign with a `[matrix]`, on real jobs.

use std::fs;
use std::path::Path;

use linkgauge_tests::{Execute, Finished, command, launcher_path, linkgauge, on_both_mpis};
use serde_json::{Value, json};
use tempfile::TempDir;

const RUN: &str = "atomic-lat -a fetch_add --budget 0.002";

fn campaign(home: &Path, text: &str) -> Finished {
    fs::write(home.join("tune.toml"), text).unwrap();
    linkgauge("campaign tune.toml --output out --format json").current_dir(home).finish()
}

#[test]
fn a_matrix_drops_what_cannot_run_and_its_winner_can_be_pasted() {
    let home = TempDir::new().unwrap();
    let text = format!(
        "launches = 7\nrun = ['{RUN} --transport ucx']\n[matrix]\nenv.UCX_TLS = ['tcp', 'none', 'sm']"
    );
    let found = campaign(home.path(), &text).exits(0).says("screening, round 2: 2 of 3").json();
    let ranking = found["ranking"].as_array().unwrap().iter();
    let ranking =
        ranking.map(|rank| json!([rank["configuration"], rank["best"], rank["launches"]]));
    let expected =
        json!([["UCX_TLS=sm", true, 7], ["UCX_TLS=tcp", false, 7], ["UCX_TLS=none", false, 0]]);
    assert_eq!(Value::from_iter(ranking), expected);
    assert_eq!(found["screening_launches"], 5);

    let paste = found["paste"].as_array().unwrap().iter().map(|line| line.as_str().unwrap());
    let script = format!(
        "linkgauge() {{ \"$0\" \"$@\"; }}\n{} --format json",
        Vec::from_iter(paste).join("\n")
    );
    let pasted = command("sh", "-c").arg(script).arg(launcher_path()).finish().exits(0).json();
    assert_eq!(pasted["run"]["environment"]["UCX_TLS"], "sm");

    let compare = || linkgauge("compare out --format json").current_dir(&home).finish();
    assert_eq!(compare().json(), found);
    // A campaign that was stopped during its fresh launches goes on with the same finalists.
    fs::remove_file(home.path().join("out/3-ucx-tls-sm/launch-007.jsonl")).unwrap();
    compare().prints("it has 18 of its 19 launches");
    let resumed = campaign(home.path(), &text).says("resuming: 18 of 19").json();
    assert_eq!(resumed["choice"], "UCX_TLS=sm");
}

on_both_mpis! {
    fn variables_that_a_library_does_not_know_are_named(mpi) {
        let home = TempDir::new().unwrap();
        let text = format!(
            "launches = 1\nrun = ['{RUN} --transport ucx']\n[matrix]\nworker = [{:?}]\n\
             env.UCX_RNDV_TRESH = ['', '8k']\nenv.UCX_RNDV_THRESH = ['8k']\n\
             env.OMPI_MCA_btl_tcp_linkz = [2]\nenv.OMPI_MCA_btl_tcp_links = [1]\n\
             env.MPIR_CVAR_BCAST_MIN_PROX = [2]\nenv.MPIR_CVAR_BCAST_MIN_PROCS = [8]\n",
            mpi.worker
        );
        let warnings = campaign(home.path(), &text).exits(0).json()["warnings"].to_string();
        assert!(warnings.contains("UCX does not know UCX_RNDV_TRESH"), "{warnings}");
        assert!(!warnings.contains("UCX_RNDV_THRESH"), "{warnings}");
        let unknown = Vec::from_iter(warnings.split("may not know ").skip(1));
        let misspelt = ["OMPI_MCA_btl_tcp_linkz:", "MPIR_CVAR_BCAST_MIN_PROX:"];
        assert!(unknown.len() == 1 && misspelt.iter().any(|name| unknown[0].starts_with(name)), "{warnings}");
        assert_eq!(warnings.matches("is for another MPI").count(), 2, "{warnings}");
    }
}
