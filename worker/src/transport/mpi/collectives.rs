//! MPI's blocking collectives.

use std::ffi::{c_int, c_void};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use bench_defs::calls::Calls;
use bench_defs::collectives::Collective;
use bench_defs::numbers::Dtype;
use mpi::ffi::{self, MPI_Comm, MPI_Datatype};

use super::large::{call_counted, call_moving};
use super::rma::{BYTE, calls as pieces};
use super::window::call;
use crate::comm::Comm;
use crate::engine::{Timing, clock};
use crate::heartbeat;
use crate::memory::Buffer;
use crate::skip::Skip;
use crate::transport::api::{self, IssueMode};

unsafe extern "C" {
    static LINKGAUGE_IN_PLACE: *const c_void;
}

/// Far longer than a barrier takes.
const HELD_BACK: Duration = Duration::from_millis(20);
/// MPI sums no derived type, and several calls would each need their input rearranged.
const TOO_MANY: &str = "this MPI cannot scatter sums of 2^31 elements a rank; use a wider --dtype, or an MPI-4 library";

pub fn run(
    calls: &Calls,
    group: &Comm,
    buffer: &mut dyn Buffer,
    mode: IssueMode,
) -> Result<Timing> {
    api::check_calls(calls, group, buffer.bytes())?;
    let datatype = datatype(calls)?;
    let base = buffer.address();
    let comm = group.raw();
    if calls.collective == Collective::Barrier && calls.is_audit {
        // SAFETY: the communicator is live.
        return clock::together(|| audit_barrier(group, || unsafe { call!(MPI_Barrier(comm)) }));
    }
    let mut slots = calls.order();
    let one = |slot: u64| {
        heartbeat::tick();
        // SAFETY: every slot is inside the buffer.
        unsafe { one_call(calls, base + slot * calls.spacing, datatype, comm) }
    };
    if mode != IssueMode::Singles {
        return clock::together(|| slots.try_for_each(one));
    }
    let mut synchronized = Ok(());
    // SAFETY: the communicator is live.
    let apart = slots.inspect(|_| synchronized = unsafe { call!(MPI_Barrier(comm)) });
    let timing = clock::singly(apart, one)?;
    synchronized.map(|()| timing)
}

/// The last member stays out of `barrier` for a while, and the others tell it when they have left.
pub fn audit_barrier(group: &Comm, barrier: impl FnOnce() -> Result<()>) -> Result<()> {
    let comm = group.raw();
    let last = group.size() as c_int - 1;
    let nothing = std::ptr::null_mut();
    // SAFETY: the communicator is live, and the messages are empty.
    unsafe {
        if group.rank() as c_int != last {
            barrier()?;
            return call!(MPI_Send(nothing, 0, BYTE, last, 0, comm));
        }
        let started = Instant::now();
        let mut has_left = 0;
        while has_left == 0 && started.elapsed() < HELD_BACK {
            call!(MPI_Iprobe(
                ffi::RSMPI_ANY_SOURCE,
                0,
                comm,
                &mut has_left,
                ffi::RSMPI_STATUS_IGNORE
            ))?;
            std::thread::yield_now();
        }
        barrier()?;
        (0..last).try_for_each(|from| {
            call!(MPI_Recv(nothing, 0, BYTE, from, 0, comm, ffi::RSMPI_STATUS_IGNORE))
        })?;
        ensure!(
            has_left == 0,
            Skip::wrong_data("a PE left the barrier before the last had entered it")
        );
    }
    Ok(())
}

/// That of the elements, if MPI can do `calls` on them.
fn datatype(calls: &Calls) -> Result<MPI_Datatype> {
    let Calls { collective, dtype, .. } = *calls;
    // SAFETY: these are constants.
    Ok(unsafe {
        match dtype {
            Dtype::Float32 => ffi::RSMPI_FLOAT,
            Dtype::Float64 => ffi::RSMPI_DOUBLE,
            Dtype::Int32 => ffi::RSMPI_INT32_T,
            Dtype::Int64 => ffi::RSMPI_INT64_T,
            _ if collective.reduces() => bail!(Skip::waived(format!("MPI has no sum of {dtype}"))),
            Dtype::Float16 | Dtype::Bfloat16 => ffi::RSMPI_UINT16_T,
        }
    })
}

/// # Safety
/// The inputs and outputs of `calls`, counted from `base`, must be valid memory.
#[inline(always)]
unsafe fn one_call(calls: &Calls, base: u64, datatype: MPI_Datatype, comm: MPI_Comm) -> Result<()> {
    let element = calls.dtype.bytes();
    let count = calls.block() / element;
    let output = |done: u64| (base + calls.output + done * element) as *mut c_void;
    // SAFETY: the handles are live, and the caller vouches for the memory.
    unsafe {
        let input = |done: u64| match calls.input {
            Some(input) => (base + input + done * element) as *const c_void,
            None => LINKGAUGE_IN_PLACE,
        };
        let from = input(0);
        let to = output(0);
        let sum = ffi::RSMPI_SUM;
        match calls.collective {
            Collective::Allreduce => call_counted!(
                n = count,
                MPI_Allreduce(from, to, n, datatype, sum, comm),
                pieces(count, |done, n| {
                    call!(MPI_Allreduce(input(done), output(done), n, datatype, sum, comm))
                })
            ),
            Collective::ReduceScatter => call_counted!(
                n = count,
                MPI_Reduce_scatter_block(from, to, n, datatype, sum, comm),
                Err(Skip::waived(TOO_MANY).into())
            ),
            Collective::Broadcast => {
                call_moving!(n = count, datatype, MPI_Bcast(to, n, datatype, 0, comm))
            }
            Collective::Allgather => call_moving!(
                n = count,
                datatype,
                MPI_Allgather(from, n, datatype, to, n, datatype, comm)
            ),
            Collective::Alltoall => call_moving!(
                n = count,
                datatype,
                MPI_Alltoall(from, n, datatype, to, n, datatype, comm)
            ),
            Collective::Barrier => call!(MPI_Barrier(comm)),
        }
    }
}
