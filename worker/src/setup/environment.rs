//! The environment variables that go into a result, and those that linkgauge sets.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{CString, c_char};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ptr::null;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::SeqCst;

use results::secrets;
use results::setup::SlurmJob;

/// Variables that steer a transport start with one of these.
const RECORDED: &[&str] = &[
    "CUDA_DEVICE_ORDER",
    "CUDA_MODULE_LOADING",
    "CUDA_VISIBLE_DEVICES",
    "FI_",
    "GDRCOPY_",
    "HYDRA_BINDING",
    "I_MPI_",
    "MPICH_",
    "MPIR_CVAR_",
    "MV2_",
    "MVP_",
    "NCCL_",
    "NVSHMEM_",
    "OMPI_MCA_",
    "PMIX_MCA_",
    "PRTE_MCA_",
    "PSM_",
    "PSM2_",
    "PSM3_",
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
/// A name that ends in `=` is whole.
const PLUMBING: &[&str] = &[
    "I_MPI_HYDRA_",
    "I_MPI_INFO_",
    "I_MPI_INTERNAL_",
    "I_MPI_MPIRUN",
    "I_MPI_OFFLOAD_INFO_",
    "I_MPI_PIN_AFFINITY_LIST",
    "I_MPI_PIN_DOM=",
    "I_MPI_PIN_INFO",
    "I_MPI_PIN_MAP",
    "I_MPI_RETURN_WIN_MEM_NUMA",
    "MPICH_INTERFACE_HOSTNAME",
    "MPIR_CVAR_CH3_INTERFACE_HOSTNAME",
    "MV2_CKPT_",
    "MV2_COMM_WORLD_",
    "MV2_NODE_ID",
    "MVP_COMM_WORLD_",
    "MVP_NODE_ID",
    "NCCL_COMM_ID",
    "NCCL_HOSTID",
    "OMPI_MCA_PREFIXES",
    "OMPI_MCA_ess",
    "OMPI_MCA_initial_wdir",
    "OMPI_MCA_mca_base_env_list",
    "OMPI_MCA_orte_",
    "OMPI_MCA_plm",
    "OMPI_MCA_pmix",
    "OMPI_MCA_routed",
    "OMPI_MCA_shmem_RUNTIME",
    "PMIX_MCA_mca_base_",
    "PRTE_MCA_PREFIXES",
    "PRTE_MCA_ess",
    "PRTE_MCA_plm",
    "PRTE_MCA_prte_",
    "PRTE_MCA_schizo_",
    "PSM2_UUID",
    "PSM3_UUID",
];

/// What a launcher sets for each rank or host, to say where it runs. Under `mpirun`, Slurm's
/// variables on the other hosts describe the step that carries mpirun's daemons.
const PLACEMENT: &[&str] =
    &["CUDA_VISIBLE_DEVICES", "OMPI_MCA_cpu_type", "OMPI_MCA_mpi_oversubscribe", "SLURM_"];

/// This process's recorded variables. Their values leave it only as settings or as hashes.
#[derive(Clone)]
pub struct Environment(BTreeMap<String, String>);

/// A hash of each variable's value, by which ranks compare even those that are withheld.
pub type Hashes = BTreeMap<String, u64>;

impl Environment {
    /// Call it before `MPI_Init`, which adds variables of its own.
    pub fn read() -> Self {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let all = env::vars_os().map(|(name, value)| (text(name), text(value)));
        Self(all.filter(|(name, _)| is_in(RECORDED, name) && !is_in(PLUMBING, name)).collect())
    }

    pub fn settings(&self) -> BTreeMap<String, String> {
        self.0.keys().filter_map(|name| Some((name.clone(), self.setting(name)?))).collect()
    }

    fn setting(&self, name: &str) -> Option<String> {
        self.0.get(name).map(|value| secrets::value(name, value).to_owned())
    }

    pub fn hashes(&self) -> Hashes {
        let hash = |value: &String| {
            let mut hasher = DefaultHasher::new();
            value.hash(&mut hasher);
            hasher.finish()
        };
        self.0.iter().map(|(name, value)| (name.clone(), hash(value))).collect()
    }

    /// The variables in which it differs from `first`, with `None` for one that it lacks.
    pub fn differences(&self, first: &Hashes) -> BTreeMap<String, Option<String>> {
        let own = self.hashes();
        let names = own.keys().chain(first.keys()).filter(|name| !is_in(PLACEMENT, name));
        let differing = names.filter(|&name| own.get(name) != first.get(name));
        differing.map(|name| (name.clone(), self.setting(name))).collect()
    }
}

fn is_in(prefixes: &[&str], name: &str) -> bool {
    prefixes.iter().any(|prefix| name.starts_with(prefix) || prefix.strip_suffix('=') == Some(name))
}

/// Sets a variable for a library that is about to start, unless the user has. False if the user has.
pub fn set_default(name: &str, value: &str) -> bool {
    let is_free = env::var_os(name).is_none();
    if is_free {
        set(name, value);
    }
    is_free
}

/// MPI's threads may be reading the environment, and `setenv` frees the array that they walk. This
/// publishes a longer copy, whose first entry hides any other of that name, and leaves the old one in place.
pub fn set(name: &str, value: &str) {
    unsafe extern "C" {
        static mut environ: *mut *const c_char;
    }
    let entry = CString::new(format!("{name}={value}")).expect("our settings have no NUL");
    // SAFETY: the array ends in a null pointer, and only the main thread changes the environment.
    unsafe {
        let current = AtomicPtr::from_ptr(&raw mut environ);
        let first = current.load(SeqCst);
        let entries = (0..).map(|index| *first.add(index)).take_while(|entry| !entry.is_null());
        let longer = [entry.into_raw().cast_const()].into_iter().chain(entries).chain([null()]);
        current.store(Vec::from_iter(longer).leak().as_mut_ptr(), SeqCst);
    }
}

pub fn slurm_job() -> Option<SlurmJob> {
    let id = env::var("SLURM_JOB_ID").ok()?;
    Some(SlurmJob { id, nodes: env::var("SLURM_JOB_NODELIST").unwrap_or_default() })
}
