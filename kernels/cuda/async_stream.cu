// The kernels of the async-copy benchmark. Each streams `size` bytes, a multiple of 16, through shared
// memory, and adds every 32-bit word that it finds there to `*total`.
#include "shared.cuh"

constexpr u32 THREADS = 256;

__device__ inline u64 sum_of(u32 value) { return value; }
__device__ inline u64 sum_of(uint2 value) { return u64(value.x) + value.y; }
__device__ inline u64 sum_of(uint4 value) { return u64(value.x) + value.y + value.z + value.w; }

__device__ inline void add_to(u64* total, u64 sum) {
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(~0u, sum, distance);
  if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}

// Each thread sums its neighbour's slots, so that the compiler cannot keep the data in registers.
template <typename T>
__device__ void plain(const T* data, u64 size, u64* total) {
  constexpr int LOADS = 4;
  __shared__ T slots[LOADS][THREADS];
  const u64 count = size / sizeof(T), stride = threads_in_grid();
  u64 sum = 0;
  for (u64 block = u64(blockIdx.x) * THREADS; block < count; block += LOADS * stride) {
    T values[LOADS];
#pragma unroll
    for (int load = 0; load < LOADS; load++) {
      const u64 i = block + load * stride + threadIdx.x;
      values[load] = i < count ? data[i] : T{};
    }
#pragma unroll
    for (int load = 0; load < LOADS; load++) slots[load][threadIdx.x] = values[load];
    __syncwarp();
#pragma unroll
    for (int load = 0; load < LOADS; load++) sum += sum_of(slots[load][threadIdx.x ^ 1]);
    __syncwarp();
  }
  add_to(total, sum);
}

#define STREAM(NAME, BYTES, ...)                                                                       \
  KERNEL __launch_bounds__(THREADS) NAME(const Element<BYTES>* data, u64 size, u64* total) { \
    __VA_ARGS__(data, size, total);                                                                    \
  }
STREAM(plain_4, 4, plain) STREAM(plain_8, 8, plain) STREAM(plain_16, 16, plain)

#if __CUDA_ARCH__ >= 800

// Each thread keeps DEPTH copies in flight, in a ring of its own.
template <int DEPTH, typename T>
__device__ void pipelined(const T* data, u64 size, u64* total) {
  __shared__ T ring[DEPTH][THREADS];
  const u64 count = size / sizeof(T), stride = threads_in_grid();
  // Past the end a group is empty, which keeps the count of groups in step.
  const auto start = [&](int stage, u64 i) {
    if (i < count) copy_async(&ring[stage][threadIdx.x], data + i);
    asm volatile("cp.async.commit_group;" ::: "memory");
  };
#pragma unroll
  for (int stage = 0; stage < DEPTH; stage++) start(stage, thread_in_grid() + stage * stride);
  u64 sum = 0;
  for (u64 i = thread_in_grid(); i < count;) {
#pragma unroll
    for (int stage = 0; stage < DEPTH; stage++, i += stride) {
      asm volatile("cp.async.wait_group %0;" ::"n"(DEPTH - 1) : "memory");
      if (i < count) sum += sum_of(ring[stage][threadIdx.x]);
      start(stage, i + DEPTH * stride);
    }
  }
  add_to(total, sum);
}

#define PIPELINED(BYTES, DEPTH) STREAM(async_##BYTES##_##DEPTH, BYTES, pipelined<DEPTH>)
#define DEPTHS(BYTES) PIPELINED(BYTES, 1) PIPELINED(BYTES, 2) PIPELINED(BYTES, 4) PIPELINED(BYTES, 8)
DEPTHS(4) DEPTHS(8) DEPTHS(16)

#endif
#if __CUDA_ARCH__ >= 900

// One thread keeps DEPTH tiles in flight for its block, each completing on its own barrier.
template <int DEPTH>
__device__ void bulk(const uint4* data, u64 size, u64* total) {
  constexpr u64 TILE = 8192 / sizeof(uint4);
  __shared__ __align__(128) uint4 tiles[DEPTH][TILE];
  __shared__ u64 barriers[DEPTH];
  const u64 count = size / sizeof(uint4), first = blockIdx.x * TILE, stride = gridDim.x * TILE;
  const auto start = [&](u32 stage, u64 at) {
    if (threadIdx.x != 0 || at >= count) return;
    const u32 bytes = min(TILE, count - at) * sizeof(uint4), barrier = in_shared(barriers + stage);
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
                     in_shared(tiles[stage])),
                 "l"(__cvta_generic_to_global(data + at)), "r"(bytes), "r"(barrier)
                 : "memory");
  };
  if (threadIdx.x == 0) {
    for (u32 stage = 0; stage < DEPTH; stage++) barrier_init(barriers + stage, 1);
    // The copy engine must see the barriers initialised.
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  }
  __syncthreads();
  for (u32 stage = 0; stage < DEPTH; stage++) start(stage, first + stage * stride);
  u64 sum = 0;
  u32 turn = 0;
  for (u64 at = first; at < count; at += stride, turn++) {
    const u32 stage = turn % DEPTH;
    barrier_wait(barriers + stage, turn / DEPTH % 2);
#pragma unroll
    for (u32 i = 0; i < TILE; i += THREADS) {
      if (at + i + threadIdx.x < count) sum += sum_of(tiles[stage][i + threadIdx.x]);
    }
    __syncthreads();
    start(stage, at + DEPTH * stride);
  }
  add_to(total, sum);
}

STREAM(bulk_1, 16, bulk<1>) STREAM(bulk_2, 16, bulk<2>) STREAM(bulk_4, 16, bulk<4>)

#endif
