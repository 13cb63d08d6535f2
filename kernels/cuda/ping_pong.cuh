// Puts with a signal, which the peer's kernel waits for and sends back. It follows `move_piece`.
#pragma once

struct PingPongBatch {
  // The first slots that this PE sends from and to, and that it receives in. All are on 16-byte boundaries.
  u8 *from, *to, *inbox;
  Report* report;
  u64 size, spacing, rounds;
  u64 signal_offset, first_signal;
  u64 patience_ns;
  int pe;
  u32 is_origin, singles, multiprocessor;
};

__device__ inline u64 signal_of(const PingPongBatch& b, u64 slot) { return b.first_signal + slot * SLOPE; }

__device__ inline void put_with_signal(const PingPongBatch& b, u64 slot, u64 len) {
  u8* to = b.to + slot * b.spacing;
  u8* word = to + b.signal_offset;
  const u8* from = b.from + slot * b.spacing;
#ifdef NVSHMEM
  uint64_t* signal = reinterpret_cast<uint64_t*>(word);
  if (len > 0) {
    nvshmemx_putmem_signal_nbi_block(to, from, len, signal, signal_of(b, slot), NVSHMEM_SIGNAL_SET, b.pe);
  } else if (threadIdx.x == 0) {
    nvshmemx_signal_op(signal, signal_of(b, slot), NVSHMEM_SIGNAL_SET, b.pe);
  }
#else
  move_piece({to, from, len, 0, len / 16}, false, b.pe);
  __syncthreads();
  if (threadIdx.x == 0) asm volatile("st.release.sys.u64 [%0], %1;" ::"l"(word), "l"(signal_of(b, slot)) : "memory");
#endif
}

__device__ inline bool has_come(u8* word, u64 signal) {
#ifdef NVSHMEM
  return nvshmem_uint64_test(reinterpret_cast<uint64_t*>(word), NVSHMEM_CMP_EQ, signal);
#else
  u64 found;
  asm volatile("ld.acquire.sys.u64 %0, [%1];" : "=l"(found) : "l"(word) : "memory");
  return found == signal;
#endif
}

// False in the whole block if the signal has not come in time.
__device__ inline bool wait_for_signal(const PingPongBatch& b, u64 slot) {
  constexpr u32 POLLS_PER_READING = 1024;
  bool is_late = false;
  if (threadIdx.x == 0) {
    u8* word = b.inbox + slot * b.spacing + b.signal_offset;
    u64 deadline = 0;
    for (u32 polls = 1; !is_late && !has_come(word, signal_of(b, slot)); polls++) {
      if (polls % POLLS_PER_READING != 0) continue;
      if (deadline == 0) deadline = nanoseconds() + b.patience_ns;
      is_late = nanoseconds() > deadline;
    }
    if (is_late) b.report->timed_out = 1;
  }
  return !__syncthreads_or(is_late);
}

__device__ inline bool round_trip(const PingPongBatch& b, u64 slot, u64 len) {
  if (!b.is_origin && !wait_for_signal(b, slot)) return false;
  put_with_signal(b, slot, len);
  return !b.is_origin || wait_for_signal(b, slot);
}

// The block's first thread keeps the time. A first round without data waits for the peer's kernel.
KERNEL FILLS_A_BLOCK serial_ping_pongs(PingPongBatch b) {
  if (!is_chosen(b.report, b.multiprocessor)) return;
  Stopwatch stopwatch(b.singles);
#pragma unroll 1
  for (u64 round = 0; round <= b.rounds; round++) {
    stopwatch.start();
    if (!round_trip(b, round == 0 ? b.rounds : round - 1, round == 0 ? 0 : b.size)) return;
    if (round > 0 && threadIdx.x == 0) stopwatch.stop();
  }
  complete_block();
  if (threadIdx.x == 0) stopwatch.finish(b.report, b.rounds);
}
