// What all of linkgauge's kernels share. It needs no CUDA header.
#pragma once

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;

#define KERNEL extern "C" __global__ void

__device__ inline u64 thread_in_grid() { return u64(blockIdx.x) * blockDim.x + threadIdx.x; }

__device__ inline u64 threads_in_grid() { return u64(gridDim.x) * blockDim.x; }

// Wall-clock time, for time-outs. Some cards advance it only once a microsecond.
__device__ inline u64 nanoseconds() {
  u64 now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}
