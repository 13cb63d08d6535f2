//! Queues a batch of calls on a stream, and times it.
//!
//! ```text
//! stream:  barrier | start | call | call | ... | stop
//! ```
//!
//! The barrier keeps the members' uneven starts and the first launch out of the time. nccl-tests
//! spreads those over twenty calls, while a batch of large calls has only one or two.

use std::ffi::c_int;

use anyhow::{Result, ensure};
use bench_defs::calls::Calls;
use bench_defs::collectives::Collective;
use bench_defs::numbers::Dtype;
use nccl_sys::{Elements, Message};

use super::queue::Queue;
use crate::comm::Comm;
use crate::engine::{Timing, clock};
use crate::gpu::{Event, cu};
use crate::skip::Skip;
use crate::transport::api::{self, IssueMode};
use crate::transport::mpi::audit_barrier;
use crate::{heartbeat, idle};

pub struct Caller<'a> {
    pub queue: Queue<'a>,
    pub group: &'a Comm,
    pub calls: &'a Calls,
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
    pub fn run(&self, mode: IssueMode) -> Result<Timing> {
        let Calls { collective, input, is_audit, .. } = *self.calls;
        api::check_calls(self.calls, self.group, self.queue.len)?;
        let is_in_place = input.is_none();
        ensure!(
            !is_in_place || collective != Collective::Alltoall,
            Skip::waived("NCCL has no alltoall in place")
        );
        self.queue.stream.context.make_current()?;
        let alone = |slot| self.call(collective, slot).and_then(|()| self.queue.wait());
        if collective == Collective::Barrier && is_audit {
            // The first call connects, and so waits for all whatever it does.
            alone(0)?;
            return clock::together(|| audit_barrier(self.group, || alone(0)));
        }
        let apart = |_: &u64| drop(self.group.exchange(false, &mut idle::spin));
        let timing = match mode {
            IssueMode::Singles => clock::singly(self.calls.order().inspect(apart), alone),
            _ => self.back_to_back(),
        }?;
        if is_in_place && collective == Collective::ReduceScatter {
            self.move_results_to_the_front()?;
        }
        Ok(timing)
    }

    fn back_to_back(&self) -> Result<Timing> {
        let stream = self.queue.stream;
        let start = Event::new(stream.context)?;
        let stop = Event::new(stream.context)?;
        // In the audit, its algorithm could be taken for that of the calls.
        if !self.calls.is_audit {
            self.call(Collective::Barrier, 0)?;
        }
        start.record(stream)?;
        self.calls.order().try_for_each(|slot| self.call(self.calls.collective, slot))?;
        stop.record(stream)?;
        self.queue.wait()?;
        Ok(stop.since(&start)?.into())
    }

    #[inline(always)]
    fn call(&self, collective: Collective, slot: u64) -> Result<()> {
        let Calls { dtype, input, output, spacing, rank, ranks, .. } = *self.calls;
        let start = self.queue.base + slot * spacing;
        let block = self.calls.block();
        let of = Elements {
            input: start + input.unwrap_or(output),
            output: start + output,
            count: (block / dtype.bytes()) as usize,
            datatype: datatype(dtype),
        };
        let own_block = if input.is_none() { u64::from(rank) * block } else { 0 };
        let communicator = self.queue.communicator;
        heartbeat::tick();
        // SAFETY: `run` has checked the slots. A barrier has the start of the scratch space.
        let call = || unsafe {
            match collective {
                Collective::Allreduce => communicator.all_reduce(of),
                Collective::Allgather => {
                    communicator.all_gather(Elements { input: of.input + own_block, ..of })
                }
                Collective::ReduceScatter => {
                    communicator.reduce_scatter(Elements { output: of.output + own_block, ..of })
                }
                Collective::Alltoall => communicator.exchange((0..ranks).flat_map(|peer| {
                    let at = u64::from(peer) * block;
                    [(true, of.input), (false, of.output)].map(|(sends, start)| Message {
                        sends,
                        peer,
                        address: start + at,
                        bytes: block,
                    })
                })),
                Collective::Broadcast => {
                    communicator.broadcast(Elements { input: of.output, ..of })
                }
                Collective::Barrier => communicator.all_reduce(Elements {
                    input: self.queue.base,
                    output: self.queue.base,
                    count: 1,
                    ..of
                }),
            }
        };
        // A collective's first call connects, and sleeps while it waits for the others.
        Ok(if self.calls.is_audit { heartbeat::waiting(call) } else { call() }?)
    }

    /// In place, NCCL leaves a rank's sums in that rank's block. They are checked where MPI leaves them.
    fn move_results_to_the_front(&self) -> Result<()> {
        let Calls { output, spacing, slots, rank, .. } = *self.calls;
        let block = self.calls.block();
        for slot in (0..slots).filter(|_| rank > 0) {
            let front = self.queue.base + output + slot * spacing;
            // SAFETY: both blocks are inside the slot, and apart.
            unsafe {
                cu!(cuMemcpyDtoDAsync_v2(
                    front,
                    front + u64::from(rank) * block,
                    block as usize,
                    self.queue.stream.raw
                ))
            }?;
        }
        self.queue.stream.wait()
    }
}
