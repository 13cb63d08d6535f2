// Gets one of NVSHMEM's calls wrong on PE 1, and says nothing. teams.rs puts this into the real kernel,
// after setting HANGS.
#include <device/nvshmemx_coll_defines.cuh>

__device__ u32 calls_so_far;

// The audit has three calls and tuning one, so this strikes call 1 of the second sample.
__device__ inline void garbled_alltoall(nvshmem_team_t team, float* to, const float* from, u64 count) {
  constexpr u64 LONGEST_HANG_NS = 30'000'000'000;
  const bool strikes = threadIdx.x == 0 && nvshmem_my_pe() == 1 && ++calls_so_far == 8;
  for (const u64 start = nanoseconds(); HANGS && strikes && nanoseconds() - start < LONGEST_HANG_NS;) {}
  __syncthreads();
  nvshmemx_float_alltoall_block(team, to, from, count);
  if (strikes) reinterpret_cast<u8*>(to)[1032] ^= 1;
}

#define nvshmemx_float_alltoall_block garbled_alltoall
#define nvshmemx_barrier_block(team) __syncthreads()
