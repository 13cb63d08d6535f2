//! The environment variables that go into a result. People publish results, so none may hold a secret.

use std::collections::BTreeMap;
use std::env;

use results::setup::SlurmJob;

/// Variables that steer a transport start with one of these.
const RECORDED: &[&str] = &[
    "CUDA_DEVICE_ORDER",
    "CUDA_MODULE_LOADING",
    "CUDA_VISIBLE_DEVICES",
    "FI_",
    "GDRCOPY_",
    "MPICH_",
    "MPIR_CVAR_",
    "NVSHMEM_",
    "OMPI_MCA_",
    "PMIX_MCA_",
    "SLURM_CPU_BIND_TYPE",
    "SLURM_CPUS_PER_TASK",
    "SLURM_GPU_BIND",
    "SLURM_GPUS_PER_",
    "SLURM_JOB_PARTITION",
    "SLURM_MPI_TYPE",
    "SLURM_NTASKS",
    "UCX_",
];

/// What a launcher sets for its own use: addresses, job keys, and copies of whole command lines or
/// environments. They also change with every launch, and would show up as differences in set-up.
const PLUMBING: &[&str] = &[
    "MPIR_CVAR_CH3_INTERFACE_HOSTNAME",
    "OMPI_MCA_ess",
    "OMPI_MCA_initial_wdir",
    "OMPI_MCA_mca_base_env_list",
    "OMPI_MCA_orte_",
    "OMPI_MCA_plm",
    "OMPI_MCA_pmix",
    "OMPI_MCA_shmem_RUNTIME",
    "PMIX_MCA_mca_base_",
];

const SECRET_WORDS: &[&str] = &[
    "AUTH",
    "BEARER",
    "COOKIE",
    "CRED",
    "JWT",
    "KEY",
    "PASS",
    "PRIVATE",
    "PWD",
    "SECRET",
    "SESSION",
    "SIGNATURE",
    "TOKEN",
    "UUID",
];

/// Parts of settings' names that merely look secret, such as an InfiniBand partition's.
const HARMLESS_WORDS: &[&str] = &["_PKEY", "_RKEY", "_BYPASS"];

pub fn recorded() -> BTreeMap<String, String> {
    let text = env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    text.filter(|(name, value)| is_publishable(name, value)).collect()
}

fn is_publishable(name: &str, value: &str) -> bool {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    // A value can carry one too: `token=...`, or a password in a URL.
    let in_value = (value.contains('=') && sounds_secret(value))
        || (value.contains("://") && value.contains('@'));
    starts(RECORDED) && !starts(PLUMBING) && !sounds_secret(name) && !in_value
}

fn sounds_secret(text: &str) -> bool {
    let text =
        HARMLESS_WORDS.iter().fold(text.to_uppercase(), |text, word| text.replace(word, "_"));
    SECRET_WORDS.iter().any(|word| text.contains(word))
}

pub fn slurm_job() -> Option<SlurmJob> {
    let id = env::var("SLURM_JOB_ID").ok()?;
    Some(SlurmJob { id, nodes: env::var("SLURM_JOB_NODELIST").unwrap_or_default() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_are_kept() {
        for name in [
            "UCX_TLS",
            "UCX_IB_PKEY",
            "OMPI_MCA_btl",
            "NVSHMEM_BYPASS_FLUSH",
            "SLURM_CPUS_PER_TASK",
        ] {
            assert!(is_publishable(name, "a,b"), "{name}");
        }
    }

    #[test]
    fn secrets_are_not() {
        for name in [
            "HOME",
            "SLURM_JWT",
            "SLURM_STEP_LAUNCHER_PORT",
            "OMPI_MCA_orte_precondition_transports",
            "OMPI_MCA_mca_base_env_list",
            "PMIX_SERVER_URI4",
            "PMIX_MCA_api_token",
            "UCX_APIKEY",
            "NVSHMEM_DB_PASSWORD",
            "FI_PSM2_UUID",
        ] {
            assert!(!is_publishable(name, "x"), "{name}");
        }
        assert!(!is_publishable("UCX_LOG_FILE", "https://user:hunter2@example.org/log"));
        assert!(!is_publishable("UCX_EXTRA", "a=1,token=hunter2"));
    }
}
