// What the kernels that reach another PE share. With NVSHMEM defined they call it; otherwise they
// use plain instructions on the peer's mapped memory.
#pragma once

#include "common.cuh"

#ifdef NVSHMEM
#include <device/nvshmem_defines.h>
#endif

// A thread waits out each of NVSHMEM's atomics, so the rate follows the number of threads. This keeps
// a kernel within the registers that let a multiprocessor hold 2048, on the cards where it can.
// NVSHMEM's Blackwell code for CUDA 12 needs more registers than even 1024 threads have.
#if defined(NVSHMEM) && __CUDA_ARCH__ >= 1000 && __CUDACC_VER_MAJOR__ == 12
#define FILLS_THE_GPU
#define FILLS_A_BLOCK
#elif __CUDA_ARCH__ % 100 == 0 && __CUDA_ARCH__ <= 1000
#define FILLS_THE_GPU __launch_bounds__(1024, 2)
#define FILLS_A_BLOCK __launch_bounds__(1024)
#else
#define FILLS_THE_GPU __launch_bounds__(1024)
#define FILLS_A_BLOCK __launch_bounds__(1024)
#endif

// What a kernel tells the host. It starts out zeroed.
struct Report {
  u64 checksums[64];
  u64 arrived, released, timed_out;
  u64 cycles, nanoseconds, clock_cycles, timed_cycles;
  u64 single_cycles[1];  // one for each round
};

// Returns when what this thread has issued, or seen its block issue, is complete at the target.
__device__ inline void complete() {
#ifdef NVSHMEM
  nvshmem_quiet();
#else
  __threadfence_system();
#endif
}

// The same for a whole block.
__device__ inline void complete_block() {
  __syncthreads();
  if (threadIdx.x == 0) complete();
  __syncthreads();
}

#ifdef NVSHMEM
__device__ inline bool atomics_are_mapped() {
  return nvshmemi_device_state_d.job_connectivity <= NVSHMEMI_JOB_GPU_LDST_ATOMICS;
}

// How NVSHMEM reaches the job's PEs. This, not `nvshmem_ptr`, decides the path of an atomic.
KERNEL connectivity(u8* answer) {
  answer[0] = atomics_are_mapped() ? 0 : nvshmemi_device_state_d.job_connectivity == NVSHMEMI_JOB_GPU_LDST ? 1 : 2;
  answer[1] = nvshmemi_device_state_d.ibgda_is_initialized;
}
#endif
