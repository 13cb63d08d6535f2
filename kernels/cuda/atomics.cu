// For each operation, `stream_NAME` keeps a whole grid's atomics in flight, and `serial_NAME` one.
#include "atomics.cuh"
#include "latency.cuh"

struct AtomicBatch {
  Word* words;
  Report* report;
  u64 seed, ops_per_round, first_round, rounds;
  u64 word_per_round, word_per_op, step_per_round, step_per_op;
  int pe;
  u32 chained, round_barrier, singles, multiprocessor;
};

constexpr u64 BARRIER_LIMIT_NS = 30'000'000'000ull;

// The last block to arrive releases the others. All blocks must be resident. False after a time-out.
__device__ inline bool grid_barrier(Report* report, u64 number) {
  __syncthreads();
  bool late = false;
  if (threadIdx.x == 0) {
    volatile Report* shared = report;
    __threadfence();
    if (atomicAdd(&report->arrived, 1ull) + 1 == number * gridDim.x) shared->released = number;
    u64 since = 0;
    for (u32 polls = 1; shared->released < number && !late; polls++) {
      if (polls % 4096 != 0) continue;
      if (since == 0) since = nanoseconds();
      if (nanoseconds() - since > BARRIER_LIMIT_NS) shared->timed_out = 1;
      late = shared->timed_out;
    }
  }
  return !__syncthreads_or(late);
}

// A thread has the same words in every round, so its operations on each keep their order.
template <Op op, bool fetch, bool chained, bool round_barrier, bool mapped = false>
__device__ inline u64 all_rounds(const AtomicBatch& b) {
  const u64 first = thread_in_grid(), stride = threads_in_grid();
  const u64 count = first < b.ops_per_round ? (b.ops_per_round - first - 1) / stride + 1 : 0;
  const u64 word_stride = stride * b.word_per_op, step_stride = stride * b.step_per_op;
  u64 round_word = b.first_round * b.word_per_round + first * b.word_per_op;
  u64 round_step = b.first_round * b.step_per_round + first * b.step_per_op;
  u64 checksum = 0;
  if (count == 0 && !round_barrier) return 0;
#pragma unroll 1
  for (u64 round = 1; round <= b.rounds; round++) {
    u64 word = round_word, step = round_step;
#pragma unroll 1
    for (u64 left = count; left > 0; left--) {
#ifdef NVSHMEM
      if (mapped) __builtin_assume(atomics_are_mapped());
#endif
      const Operands x = operands<op>(b.seed, word, step);
      const Word fetched = issue<op, fetch>(b.words + word, x, b.pe);
      checksum += chained ? link<op>(fetched, x.value) : fetched;
      word += word_stride;
      step += step_stride;
    }
    round_word += b.word_per_round;
    round_step += b.step_per_round;
    if (round_barrier && !grid_barrier(b.report, round)) break;
  }
  return checksum;
}

// Each case gets a loop of its own, with no test for it inside.
template <Op op, bool fetch, bool chained>
__device__ inline u64 all_rounds(const AtomicBatch& b) {
  if (b.round_barrier) return all_rounds<op, fetch, chained, true>(b);
#ifdef NVSHMEM
  // Here the compiler can see that NVSHMEM will not call into its network code, and spills no registers for it.
  if (!chained && atomics_are_mapped()) return all_rounds<op, fetch, chained, false, true>(b);
#endif
  return all_rounds<op, fetch, chained, false>(b);
}

template <Op op, bool fetch>
constexpr bool may_be_chained = fetch && op != Op::Inc && op != Op::Add && op != Op::CompareSwap;

template <Op op, bool fetch>
__device__ inline void stream(const AtomicBatch& b) {
  u64 checksum = may_be_chained<op, fetch> && b.chained ? all_rounds<op, fetch, true>(b) : all_rounds<op, fetch, false>(b);
  if (fetch) {
    const bool whole_warps = blockDim.x % 32 == 0;
    for (int lanes = 16; whole_warps && lanes > 0; lanes /= 2) checksum += __shfl_down_sync(~0u, checksum, lanes);
    if (!whole_warps || threadIdx.x % 32 == 0) atomicAdd(&b.report->checksums[blockIdx.x % 64], checksum);
  } else {
    complete_block();
  }
}

// One thread. It waits for each answer, or for the completion of an operation that fetches nothing.
template <Op op, bool fetch>
__device__ inline void serial(const AtomicBatch& b) {
  if (!is_chosen(b.report, b.multiprocessor)) return;
  Stopwatch stopwatch(b.singles);
  // The thread's index is 0. If the compiler saw one address for the whole warp, it would wrap an add
  // in code that merges the warp's adds.
  u64 word = b.first_round * b.word_per_round + threadIdx.x;
  u64 step = b.first_round * b.step_per_round;
  u64 checksum = 0;
#pragma unroll 1
  for (u64 left = b.rounds; left > 0; left--) {
    const auto [value, compare] = operands<op>(b.seed, word, step);
    const Operands x = {computed_now(value), computed_now(compare)};
    Word* address = computed_now(b.words + word);
    stopwatch.start();
    const Word fetched = issue<op, fetch>(address, x, b.pe);
    if (!fetch) complete();
    stopwatch.stop(fetched);
    checksum += may_be_chained<op, fetch> && b.chained ? link<op>(fetched, x.value) : fetched;
    word += b.word_per_round;
    step += b.step_per_round;
  }
  b.report->checksums[0] = checksum;
  stopwatch.finish(b.report, b.rounds);
}

#define KERNELS(name, op, fetch)                                                  \
  KERNEL FILLS_THE_GPU stream_##name(AtomicBatch b) { stream<Op::op, fetch>(b); } \
  KERNEL serial_##name(AtomicBatch b) { serial<Op::op, fetch>(b); }

KERNELS(inc, Inc, false)
KERNELS(fetch_inc, Inc, true)
KERNELS(add, Add, false)
KERNELS(fetch_add, Add, true)
KERNELS(and, And, false)
KERNELS(fetch_and, And, true)
KERNELS(or, Or, false)
KERNELS(fetch_or, Or, true)
KERNELS(xor, Xor, false)
KERNELS(fetch_xor, Xor, true)
KERNELS(set, Set, false)
KERNELS(swap, Set, true)
KERNELS(compare_swap, CompareSwap, true)
