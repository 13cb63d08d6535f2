//! A campaign with a `[matrix]`, on real jobs.

use std::fs;
use std::path::Path;

use linkgauge_tests::{
    Execute, Finished, Mpi, c_library, command, launcher_path, linkgauge, on_both_mpis, skip,
    worker_path,
};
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

/// The variables that a campaign with these settings says that `library` may not know.
fn unknown_to(library: &str, home: &Path, settings: &str) -> Vec<String> {
    let line = |setting: &str| {
        let (name, value) = setting.split_once('=').unwrap_or((setting, "1"));
        format!("env.{name} = ['{value}']\n")
    };
    let variables: String = settings.split_whitespace().map(line).collect();
    let matrix = format!("args = ['', '-n 10']\n{variables}");
    let text = format!("launches = 1\nrun = ['{RUN} --transport shm']\n[matrix]\n{matrix}");
    let said = campaign(home, &text).exits(0).stderr;
    let lead = format!("warning: {library} may not know ");
    said.lines()
        .filter_map(|line| Some(line.strip_prefix(&lead)?.split_once(':')?.0.into()))
        .collect()
}

/// Whether the worker finds `library`.
fn need_library(library: &str) -> Option<()> {
    let described = command(worker_path(), "--describe all").finish().json();
    let mut libraries = described["libraries"].as_array().unwrap().iter();
    let is_there = libraries.any(|one| one[0] == library && one[1].get("Ok").is_some());
    is_there.then_some(()).or_else(|| skip(&format!("no {library}")))
}

#[test]
fn nccls_variables_are_looked_for_in_it_and_in_its_plug_ins() {
    let home = TempDir::new().unwrap();
    let plugin = home.path().join("libnccl-net-own.so");
    let source = "const char *name = \"NCCL_OWN_RAILS\";";
    let Some(()) = need_library("NCCL").and_then(|()| c_library(source, &plugin)) else { return };
    let settings = format!(
        "NCCL_ALGO NCCL_MIN_NCHANNELS NCCL_MIN_CHANNELS NCCL_GDR_LEVEL NCCL_OWN_RAILS \
         NCCL_NET_PLUGIN=own LD_LIBRARY_PATH={}",
        home.path().display()
    );
    assert_eq!(unknown_to("NCCL", home.path(), &settings), ["NCCL_GDR_LEVEL", "NCCL_MIN_CHANNELS"]);
}

#[test]
fn nvshmems_variables_are_looked_for_in_it_and_in_its_transports() {
    let Some(()) = need_library("NVSHMEM") else { return };
    let settings = "NVSHMEM_SYMMETRIC_SIZE NVSHMEM_SYMETRIC_SIZE NVSHMEM_IBGDA_NUM_DCI \
                    NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME NVSHMEM_MACHINE_READABLE_OUTPUT=0";
    let unknown = unknown_to("NVSHMEM", TempDir::new().unwrap().path(), settings);
    assert_eq!(unknown, ["NVSHMEM_SYMETRIC_SIZE"]);
}

// Debian's Open MPI depends on libfabric.
#[test]
fn libfabrics_variables_are_looked_for_in_it_and_in_its_providers() {
    let home = TempDir::new().unwrap();
    let provider = home.path().join("libown-fi.so");
    let source = "const char *provider = \"own\", *parameter = \"spare_rails\";";
    let Some(()) = Mpi::open_mpi().and_then(|_| c_library(source, &provider)) else { return };
    let settings = format!(
        "FI_UNIVERSE_SIZE FI_OFI_RXM_SAR_LIMIT FI_OFI_RXM_SAR_LIMITS FI_OWN_SPARE_RAILS \
         FI_PROVIDER_PATH={}",
        home.path().display()
    );
    assert_eq!(unknown_to("libfabric", home.path(), &settings), ["FI_OFI_RXM_SAR_LIMITS"]);
}
