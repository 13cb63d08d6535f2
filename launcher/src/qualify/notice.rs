//! Rank 0's contact as a file in the home folder, for when `MPI_Init` does not end.
//!
//! The contact holds the job's tokens, so it cannot be worked out from what other users can see.

use std::io::Write;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::path::PathBuf;
use std::{env, fs};

use sha2::{Digest, Sha256};
use tempfile::{NamedTempFile, TempPath};

use crate::rank_env::{RankEnv, Starter};

pub struct Notice(PathBuf);

impl Notice {
    /// `None` if there is no home folder, or the launcher gives the job no name.
    pub fn of_job(rank_env: RankEnv) -> Option<Self> {
        let variable = |name| env::var(name).ok();
        let job = match rank_env.starter {
            Starter::Srun => {
                format!("{}.{}", variable("SLURM_JOB_ID")?, variable("SLURM_STEP_ID")?)
            }
            Starter::Hydra => control_port(rank_env.pmi_socket()?)?,
            _ => variable("PMIX_NAMESPACE")?,
        };
        // Clusters may share a home folder.
        let hash = Sha256::digest(job + &variable("SLURM_CLUSTER_NAME").unwrap_or_default());
        let number = u64::from_le_bytes(*hash.first_chunk()?);
        Some(Self(env::home_dir()?.join(format!(".linkgauge-{number:016x}"))))
    }

    /// Only this user can read the file, which goes when the result is dropped.
    pub fn post(&self, contact: &str) -> Option<TempPath> {
        let mut file = NamedTempFile::new_in(self.0.parent()?).ok()?;
        file.write_all(contact.as_bytes()).ok()?;
        file.persist(&self.0).ok()?;
        TempPath::try_from_path(&self.0).ok()
    }

    pub fn read(&self) -> Option<String> {
        // Opening the folder makes NFS forget that the file was not there.
        fs::read_dir(self.0.parent()?).ok()?;
        fs::read_to_string(&self.0).ok()
    }
}

/// Where MPICH's `mpirun` listens, as it has told the proxy at the other end of `socket`.
fn control_port(socket: BorrowedFd) -> Option<String> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut length = size_of_val(&peer) as libc::socklen_t;
    let value = (&raw mut peer).cast();
    // SAFETY: this option writes at most `length` bytes.
    unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            value,
            &mut length,
        )
    };
    let command = fs::read_to_string(format!("/proc/{}/cmdline", peer.pid)).ok()?;
    command.split('\0').skip_while(|&word| word != "--control-port").nth(1).map(String::from)
}
