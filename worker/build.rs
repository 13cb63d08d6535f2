//! Compiles the MPI shim, and records what rsmpi forgets: where this MPI's library and `mpirun` are.

use std::env;
use std::path::{Path, PathBuf};

fn main() {
    println!("cargo::rerun-if-changed=src/mpi_shim.c");
    println!("cargo::rerun-if-env-changed=MPICC");
    let mpi = build_probe_mpi::probe()
        .unwrap_or_else(|errors| panic!("no MPI was found; set MPICC: {errors:?}"));
    cc::Build::new().file("src/mpi_shim.c").includes(&mpi.include_paths).compile("mpi_shim");

    // The worker then starts with an MPI outside the system's library path, module loaded or not.
    // As a RUNPATH this yields to LD_LIBRARY_PATH.
    for folder in &mpi.lib_paths {
        println!("cargo::rustc-link-arg=-Wl,--enable-new-dtags,-rpath,{}", folder.display());
    }
    let wrapper = mpi.mpicc.and_then(|name| find(&name)).unwrap_or_default();
    println!("cargo::rustc-env=LINKGAUGE_MPICC={}", wrapper.display());
}

fn find(program: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    env::split_paths(&path)
        .map(|folder| folder.join(Path::new(program)))
        .find(|file| file.is_file())
}
