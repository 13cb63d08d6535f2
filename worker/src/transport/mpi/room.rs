//! Whether a window fits where MPI will put it.

use std::path::Path;

use bench_defs::size::KIB;

use crate::session::Session;
use crate::setup::limits::Ulimit;
use crate::setup::mpi::open_mpi_major;
use crate::skip::Skip;
use crate::transport::room::{Backing, in_folder, within};

/// The size of the small window that shows where MPI puts the real one.
pub const SAMPLE: u64 = 64 * KIB;

/// Whether the small window can be made. Only Open MPI starts at all with a full /dev/shm.
pub fn for_sample(session: &Session) -> Result<(), Skip> {
    let steered = session.run.environment.keys().any(|name| name.starts_with("OMPI_MCA_osc"));
    let pes = session.on_this_host().count() as u64;
    if steered || pes == 1 || open_mpi_major().is_none() {
        return Ok(());
    }
    in_folder(session, Path::new("/dev/shm"), 2 * SAMPLE * pes)
}

/// For an MPI window of `bytes` on each PE, where one of [`SAMPLE`] bytes had `backing`.
pub fn for_window(session: &Session, bytes: u64, backing: &Backing) -> Result<(), Skip> {
    let pes = session.on_this_host().count() as u64;
    let of_host = bytes.saturating_mul(pes);
    match backing {
        Backing::Private => within(Ulimit::Data, bytes),
        Backing::Shared => within(Ulimit::AddressSpace, of_host),
        Backing::File { folder, length } => {
            let buffers_in_file = (length / SAMPLE).clamp(1, pes);
            within(Ulimit::FileSize, bytes.saturating_mul(buffers_in_file))?;
            within(Ulimit::AddressSpace, of_host)?;
            // Open MPI insists on a twentieth more than it takes.
            let spare = if open_mpi_major().is_some() { of_host / 20 } else { 0 };
            in_folder(session, folder, of_host.saturating_add(spare + SAMPLE))
        }
    }
}
