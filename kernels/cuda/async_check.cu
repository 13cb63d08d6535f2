// The kernels of `check async-copy`. One block; its dynamic shared memory is a barrier and `room` bytes.
#include "pattern.cuh"
#include "shared.cuh"

#if __CUDA_ARCH__ >= 800

// Copies `count` elements per thread from `source`, and leaves in `seen` what the block then saw.
template <typename T>
__device__ void exchange(const T* source, T* seen, u32 count, u32 room, Pattern poison) {
  extern __shared__ uint4 shared[];
  u64* barrier = (u64*)shared;
  T* elements = (T*)(shared + 1);
  const u32 me = threadIdx.x, threads = blockDim.x;

  if (me == 0) barrier_init(barrier, threads);
  for (u32 i = me; i < room / 4; i += threads) ((u32*)elements)[i] = poison.word(i);
  __syncthreads();

  for (u32 i = me; i < count * threads; i += threads) {
    if constexpr (sizeof(T) >= 4) copy_async(elements + i, source + i);
    else elements[i] = source[i];
  }
  // The first arrival holds the barrier until this thread's copies have landed; the second is its own.
  asm volatile("cp.async.mbarrier.arrive.shared.b64 [%0];" ::"r"(in_shared(barrier)) : "memory");
  asm volatile("{ .reg .b64 state; mbarrier.arrive.shared.b64 state, [%0]; }" ::"r"(in_shared(barrier)) : "memory");
  barrier_wait(barrier, 0);

  // Last element first, since that is the one most likely to be late.
  const u32 other = (me + threads / 2) % threads;
  for (u32 turn = count; turn-- > 0;) seen[turn * threads + other] = elements[turn * threads + other];
  for (u32 i = count * threads + me; i < room / sizeof(T); i += threads) seen[i] = elements[i];
}

#define EXCHANGE(BYTES)                                                                                        \
  KERNEL exchange_##BYTES(const Element<BYTES>* source, Element<BYTES>* seen, u32 count, u32 room, Pattern poison) { \
    exchange(source, seen, count, room, poison);                                                               \
  }
EXCHANGE(1) EXCHANGE(2) EXCHANGE(4) EXCHANGE(8) EXCHANGE(16)

#endif
