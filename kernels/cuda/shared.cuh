// Asynchronous copies into shared memory, and the barriers that they complete on.
#pragma once
#include "common.cuh"

// `Element<N>` is N bytes that move in one instruction.
template <int BYTES> struct Sized;
template <> struct Sized<1> { using Type = u8; };
template <> struct Sized<2> { using Type = u16; };
template <> struct Sized<4> { using Type = u32; };
template <> struct Sized<8> { using Type = uint2; };
template <> struct Sized<16> { using Type = uint4; };
template <int BYTES> using Element = typename Sized<BYTES>::Type;

__device__ inline u32 in_shared(const void* pointer) { return u32(__cvta_generic_to_shared(pointer)); }

#if __CUDA_ARCH__ >= 800

// Only the 16-byte form can bypass the L1 cache.
template <typename T>
__device__ void copy_async(T* to, const T* from) {
  const u64 global = __cvta_generic_to_global(from);
  if constexpr (sizeof(T) == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(in_shared(to)), "l"(global) : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(in_shared(to)), "l"(global), "n"(sizeof(T))
                 : "memory");
  }
}

__device__ inline void barrier_init(u64* barrier, u32 arrivals) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(in_shared(barrier)), "r"(arrivals) : "memory");
}

__device__ inline bool barrier_passed(u64* barrier, u32 parity) {
  u32 passed;
#if __CUDA_ARCH__ >= 900
#define BARRIER_TEST "mbarrier.try_wait"
#else
#define BARRIER_TEST "mbarrier.test_wait"
#endif
  asm volatile("{ .reg .pred p; " BARRIER_TEST ".parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
               : "=r"(passed)
               : "r"(in_shared(barrier)), "r"(parity)
               : "memory");
  return passed;
}

// Waits for the phase with this parity. A copy that never lands fails the launch instead of hanging it.
__device__ inline void barrier_wait(u64* barrier, u32 parity) {
  constexpr u64 LIMIT_NS = 20'000'000'000;
  if (barrier_passed(barrier, parity)) return;
  const u64 start = nanoseconds();
  while (!barrier_passed(barrier, parity)) {
    if (nanoseconds() - start > LIMIT_NS) __trap();
  }
}

#endif
