//! Queues a batch of calls on a stream, and times it by the CPU's clock, as nccl-tests does.

use std::ffi::c_int;

use anyhow::{Result, ensure};
use bench_defs::calls::Calls;
use bench_defs::collectives::Collective;
use bench_defs::numbers::Dtype;
use nccl_sys::{Communicator, Elements};

use crate::comm::Comm;
use crate::engine::{Timing, clock};
use crate::gpu::{Stream, cu};
use crate::skip::Skip;
use crate::transport::api::IssueMode;
use crate::transport::mpi::audit_barrier;
use crate::{heartbeat, idle};

pub struct Caller<'a> {
    pub communicator: &'a Communicator,
    pub stream: &'a Stream,
    pub group: &'a Comm,
    pub calls: &'a Calls,
    /// The buffer's address.
    pub base: u64,
}

fn datatype(dtype: Dtype) -> c_int {
    match dtype {
        Dtype::Float16 => nccl_sys::ncclFloat16,
        Dtype::Bfloat16 => nccl_sys::ncclBfloat16,
        Dtype::Float32 => nccl_sys::ncclFloat32,
        Dtype::Float64 => nccl_sys::ncclFloat64,
        Dtype::Int32 => nccl_sys::ncclInt32,
        Dtype::Int64 => nccl_sys::ncclInt64,
    }
}

impl Caller<'_> {
    /// # Safety
    /// The calls must fit the buffer.
    pub unsafe fn run(&self, mode: IssueMode) -> Result<Timing> {
        let Calls { collective, input, slots, rounds, is_audit, .. } = *self.calls;
        let is_in_place = input.is_none();
        ensure!(
            !is_in_place || collective != Collective::Alltoall,
            Skip::waived("NCCL has no alltoall in place")
        );
        self.stream.context.make_current()?;
        let alone = |slot| self.queue(slot).and_then(|()| self.wait());
        if collective == Collective::Barrier && is_audit {
            // The first call connects, and so waits for all whatever it does.
            alone(0)?;
            return clock::together(|| audit_barrier(self.group, || alone(0)));
        }
        let mut order = (0..slots).cycle().take(rounds as usize);
        let timing = match mode {
            IssueMode::Singles => clock::singly(
                order.inspect(|_| drop(self.group.exchange(false, &mut idle::spin))),
                alone,
            ),
            _ => clock::together(|| {
                order.try_for_each(|slot| self.queue(slot)).and_then(|()| self.wait())
            }),
        }?;
        if is_in_place && collective == Collective::ReduceScatter {
            self.move_results_to_the_front()?;
        }
        Ok(timing)
    }

    #[inline(always)]
    fn queue(&self, slot: u64) -> Result<()> {
        let Calls { collective, dtype, input, output, spacing, rank, .. } = *self.calls;
        let start = self.base + slot * spacing;
        let block = self.calls.block();
        let of = Elements {
            input: start + input.unwrap_or(output),
            output: start + output,
            count: (block / dtype.bytes()) as usize,
            datatype: datatype(dtype),
        };
        let own_block = if input.is_none() { u64::from(rank) * block } else { 0 };
        let communicator = self.communicator;
        heartbeat::tick();
        // SAFETY: the caller of `run` vouches for the slots. A barrier has the start of the scratch space.
        let call = || unsafe {
            match collective {
                Collective::Allreduce => communicator.all_reduce(of),
                Collective::Allgather => {
                    communicator.all_gather(Elements { input: of.input + own_block, ..of })
                }
                Collective::ReduceScatter => {
                    communicator.reduce_scatter(Elements { output: of.output + own_block, ..of })
                }
                Collective::Alltoall => communicator.all_to_all(of, block),
                Collective::Broadcast => {
                    communicator.broadcast(Elements { input: of.output, ..of })
                }
                Collective::Barrier => communicator.all_reduce(Elements {
                    input: self.base,
                    output: self.base,
                    count: 1,
                    ..of
                }),
            }
        };
        // A collective's first call connects, and sleeps while it waits for the others.
        Ok(if self.calls.is_audit { heartbeat::waiting(call) } else { call() }?)
    }

    #[inline(always)]
    fn wait(&self) -> Result<()> {
        while !self.stream.is_idle()? {
            self.communicator.check()?;
            heartbeat::polled();
            idle::spin();
        }
        Ok(self.communicator.check()?)
    }

    /// In place, NCCL leaves a rank's sums in that rank's block. They are checked where MPI leaves them.
    fn move_results_to_the_front(&self) -> Result<()> {
        let Calls { output, spacing, slots, rank, .. } = *self.calls;
        let block = self.calls.block();
        for slot in (0..slots).filter(|_| rank > 0) {
            let front = self.base + output + slot * spacing;
            // SAFETY: both blocks are inside the slot, and apart.
            unsafe {
                cu!(cuMemcpyDtoDAsync_v2(
                    front,
                    front + u64::from(rank) * block,
                    block as usize,
                    self.stream.raw
                ))
            }?;
        }
        self.stream.wait()
    }
}
