// One of NVSHMEM's collectives, called by one block, as NVSHMEM's own kernels call it. Each takes seconds
// to compile, so COLLECTIVE picks one. ELEMENT is its type, and ELEMENT_NAME that in NVSHMEM's functions.
//
// NVSHMEM's waits have no time-out. So a second block watches the first, and fails the launch if a
// call does not end.
#include "latency.cuh"

// NVSHMEM 3.4's sums name the standard library's traits, which NVRTC has only under another name.
#include <cuda/std/type_traits>
namespace std {
using cuda::std::is_integral, cuda::std::is_signed, cuda::std::is_unsigned;
}

#include <device/nvshmemx_coll_defines.cuh>

#define JOINED(a, b, c) a##b##c
#define NAMED(type, operation) JOINED(nvshmemx_, type, _##operation##_block)
#define CALL(operation) NAMED(ELEMENT_NAME, operation)

enum class Collective { Allreduce, Allgather, ReduceScatter, Alltoall, Broadcast, Barrier };

struct CallBatch {
  u8 *input, *output;  // of slot 0
  Report* report;
  u64 count;  // for each rank, where the collective divides its data among them
  u64 spacing, slots, rounds;
  u64 patience_ns;
  nvshmem_team_t team;
  u32 singles;
  u32 meets_first;  // the members meet before the clock starts
};

// `arrived` counts the calls that have ended, and `released` says that all have.
__device__ inline void watch(volatile Report* report, u64 patience_ns) {
  constexpr u32 NAP_NS = 20'000;
  u64 ended = 0, since = nanoseconds();
  while (!report->released) {
    __nanosleep(NAP_NS);
    const u64 now = nanoseconds(), ended_now = report->arrived;
    if (ended_now != ended) since = now;
    if (now - since > patience_ns) __trap();
    ended = ended_now;
  }
}

template <Collective collective>
__device__ __forceinline__ void call(nvshmem_team_t team, ELEMENT* to, const ELEMENT* from, u64 count) {
  if constexpr (collective == Collective::Allreduce) CALL(sum_reduce)(team, to, from, count);
  if constexpr (collective == Collective::Allgather) CALL(fcollect)(team, to, from, count);
  if constexpr (collective == Collective::ReduceScatter) CALL(sum_reducescatter)(team, to, from, count);
  if constexpr (collective == Collective::Alltoall) CALL(alltoall)(team, to, from, count);
  if constexpr (collective == Collective::Broadcast) CALL(broadcast)(team, to, to, count, 0);
  if constexpr (collective == Collective::Barrier) nvshmemx_barrier_block(team);
}

KERNEL serial_calls(CallBatch b) {
  volatile Report* report = b.report;
  const bool is_first = threadIdx.x == 0;
  if (blockIdx.x != 0) {
    if (is_first) watch(report, b.patience_ns);
    return;
  }
  Stopwatch stopwatch(b.singles);
#pragma unroll 1
  for (u64 round = 0, slot = 0; round < b.rounds; round++) {
    if (round == 0 || b.singles) {
      if (b.meets_first) nvshmemx_team_sync_block(b.team);
      stopwatch.start();
    }
    auto* to = reinterpret_cast<ELEMENT*>(b.output + slot * b.spacing);
    const auto* from = reinterpret_cast<const ELEMENT*>(b.input + slot * b.spacing);
    call<Collective::COLLECTIVE>(b.team, to, from, b.count);
    __syncthreads();
    if (is_first && (round + 1 == b.rounds || b.singles)) stopwatch.stop();
    if (is_first) report->arrived = round + 1;
    slot = slot + 1 < b.slots ? slot + 1 : 0;
  }
  if (!is_first) return;
  stopwatch.finish(b.report, b.rounds);
  report->released = 1;
}
