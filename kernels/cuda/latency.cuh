// What the kernels that time one operation after another share.
//
//   operands, addresses | start | operation, and the wait for it | stop | checksum, loop
//
// Only what lies between the two readings of the cycle counter counts. A batch's time is the sum of
// those spans, and the percentiles are of the spans themselves.
#pragma once

#include "remote.cuh"

// True in exactly one block: one on the multiprocessor asked for, or else the last to find that it is not.
__device__ inline bool is_chosen(Report* report, u32 multiprocessor) {
  bool chosen = false;
  if (threadIdx.x == 0) {
    u32 here;
    asm("mov.u32 %0, %%smid;" : "=r"(here));
    chosen = here == multiprocessor && atomicExch(&report->released, 1ull) == 0;
    chosen = chosen || atomicAdd(&report->arrived, 1ull) + 1 == gridDim.x;
  }
  return __syncthreads_or(chosen);
}

// Makes the compiler work `value` out here, ahead of the clock, and not again where it is used.
template <typename T>
__device__ inline T computed_now(T value) {
  u64 bits = u64(value);
  asm volatile("" : "+l"(bits));
  return T(bits);
}

// The wall clock and the cycle counter at one moment.
struct Moment {
  u64 nanosecond, cycle;

  // Waits for the wall clock's first tick after `nanosecond`, so that a coarse tick costs no precision.
  __device__ static Moment after(u64 nanosecond) {
    constexpr u32 MOST_POLLS = 1 << 20;
    u64 now = nanoseconds();
    for (u32 polls = 0; now <= nanosecond && polls < MOST_POLLS; polls++) now = nanoseconds();
    return {now, u64(clock64())};
  }
};

// The spans wait in shared memory, because an operation's fence would also wait for a store to global
// memory. The launch gives a word for each span that is kept, and one more.
extern __shared__ u64 spans[];

class Stopwatch {
  // Cycles are converted to time over at least this long.
  static constexpr u64 CALIBRATION_NS = 50'000;

  Moment first;
  u64 started = 0, timed_cycles = 0;
  u32 slot, slot_stride;

  __device__ void store(u64 value) { asm volatile("st.volatile.shared.u64 [%0], %1;" ::"r"(slot), "l"(value) : "memory"); }

 public:
  __device__ explicit Stopwatch(bool keeps_spans)
      : first(Moment::after(nanoseconds())), slot(__cvta_generic_to_shared(spans)), slot_stride(keeps_spans ? sizeof(u64) : 0) {}

  __device__ void start() { started = clock64(); }

  // Stops once `answer` has arrived: the store cannot issue before, nor the reading before the store.
  __device__ void stop(u64 answer = 0) {
    store(answer);
    const u64 span = clock64() - started;
    store(span);
    slot += slot_stride;
    timed_cycles += span;
  }

  __device__ void finish(Report* report, u64 rounds) {
    const Moment last = Moment::after(max(nanoseconds(), first.nanosecond + CALIBRATION_NS));
    start();
    report->clock_cycles = clock64() - started;
    report->cycles = last.cycle - first.cycle;
    report->nanoseconds = last.nanosecond - first.nanosecond;
    report->timed_cycles = timed_cycles;
    for (u64 round = 0; slot_stride != 0 && round < rounds; round++) report->single_cycles[round] = spans[round];
  }
};
