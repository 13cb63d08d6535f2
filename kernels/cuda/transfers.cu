// Puts and gets. Each transfer is cut into pieces, and a block moves one piece at a time.
#include "latency.cuh"

#ifdef NVSHMEM
#include <device/nvshmemx_defines.h>
#endif

struct TransferBatch {
  u8 *to, *from;
  Report* report;
  u64 size, spacing, rounds, slots, window;
  u64 piece;  // a multiple of 16
  int pe;
  u32 get, singles, multiprocessor;
};

// `to` and `from` are equally far from a 16-byte boundary.
struct Piece {
  u8* to;
  const u8* from;
  u64 len;
  u64 head, vectors;  // the bytes before that boundary, and the whole 16 after it
};

__device__ inline Piece piece_at(const TransferBatch& b, u64 offset, u64 len) {
  const u64 head = min(len, -u64(b.to + offset) % 16);
  return {b.to + offset, b.from + offset, len, head, (len - head) / 16};
}

// Where the bytes that are in no vector lie: first the head, then the tail.
__device__ inline u64 loose_byte(const Piece& piece, u64 index) {
  return index < piece.head ? index : index + 16 * piece.vectors;
}

// Loads go past L1, which would otherwise answer a repeated get; for NVSHMEM's own loads, the fence
// after each window empties it.
__device__ inline void move_piece(const Piece& piece, bool get, int pe) {
  const auto [to, from, len, head, vectors] = piece;
#ifdef NVSHMEM
  get ? nvshmemx_getmem_nbi_block(to, from, len, pe) : nvshmemx_putmem_nbi_block(to, from, len, pe);
#else
  const u64 threads = blockDim.x;
  uint4* to_vectors = reinterpret_cast<uint4*>(to + head);
  const uint4* from_vectors = reinterpret_cast<const uint4*>(from + head);
  u64 i = threadIdx.x;
  for (; i + 3 * threads < vectors; i += 4 * threads) {
    uint4 held[4];
    for (int k = 0; k < 4; k++) held[k] = __ldcg(from_vectors + i + k * threads);
    for (int k = 0; k < 4; k++) __stcg(to_vectors + i + k * threads, held[k]);
  }
  for (; i < vectors; i += threads) __stcg(to_vectors + i, __ldcg(from_vectors + i));
  for (u64 loose = threadIdx.x; loose < len - 16 * vectors; loose += threads) {
    const u64 at = loose_byte(piece, loose);
    __stcg(to + at, __ldcg(from + at));
  }
#endif
}

// A block has the same pieces in every window and completes them before the next, so no two
// transfers to one place are ever in flight.
__device__ __forceinline__ void all_windows(const TransferBatch& b, bool get) {
  const u64 pieces = (b.size + b.piece - 1) / b.piece;
  const u64 first_round = blockIdx.x / pieces, first_piece = blockIdx.x % pieces;
  const u64 round_stride = gridDim.x / pieces, piece_stride = gridDim.x % pieces;
  for (u64 done = 0, slot = 0; done < b.rounds; done += b.window) {
    const u64 in_window = min(b.window, b.rounds - done);
    for (u64 round = first_round, piece = first_piece; round < in_window;) {
      const u64 skip = piece * b.piece;
      const Piece next = piece_at(b, (slot + round) * b.spacing + skip, min(b.piece, b.size - skip));
      move_piece(next, get, b.pe);
      piece += piece_stride;
      round += round_stride + (piece >= pieces);
      if (piece >= pieces) piece -= pieces;
    }
    complete_block();
    slot = slot + b.window < b.slots ? slot + b.window : 0;
  }
}

KERNEL FILLS_THE_GPU stream_transfers(TransferBatch b) {
#ifdef NVSHMEM
  // Each case gets a loop of its own. In a shared one, NVRTC 13.5 spills registers inside NVSHMEM's copy.
  b.get ? all_windows(b, true) : all_windows(b, false);
#else
  all_windows(b, b.get);
#endif
}

// Starts the clock as late as can be, and moves a whole transfer with one block.
__device__ inline void start_and_move(Stopwatch& stopwatch, const Piece& piece, bool get, int pe) {
#ifndef NVSHMEM
  // A thread has one vector and one loose byte at most, so it can find them ahead of the clock.
  if (piece.vectors <= blockDim.x) {
    const u64 vector_at = piece.head + 16 * threadIdx.x;
    const u64 byte_at = loose_byte(piece, threadIdx.x);
    const auto* vector_from = computed_now(reinterpret_cast<const uint4*>(piece.from + vector_at));
    auto* vector_to = computed_now(reinterpret_cast<uint4*>(piece.to + vector_at));
    const u8* byte_from = computed_now(piece.from + byte_at);
    u8* byte_to = computed_now(piece.to + byte_at);
    const bool has_vector = computed_now(threadIdx.x < piece.vectors);
    const bool has_byte = computed_now(byte_at < piece.len);
    __syncthreads();
    stopwatch.start();
    const uint4 vector = has_vector ? __ldcg(vector_from) : uint4{};
    const u8 byte = has_byte ? __ldcg(byte_from) : 0;
    if (has_vector) __stcg(vector_to, vector);
    if (has_byte) __stcg(byte_to, byte);
    return;
  }
#endif
  const Piece ready = {computed_now(piece.to), computed_now(piece.from), computed_now(piece.len),
                       computed_now(piece.head), computed_now(piece.vectors)};
  __syncthreads();
  stopwatch.start();
  move_piece(ready, get, pe);
}

// The block's first thread keeps the time.
__device__ __forceinline__ void one_by_one(const TransferBatch& b, bool get) {
  Stopwatch stopwatch(b.singles);
#pragma unroll 1
  for (u64 left = b.rounds, slot = 0; left > 0; left--) {
    const Piece next = piece_at(b, slot * b.spacing, b.size);
    start_and_move(stopwatch, next, get, b.pe);
    __syncthreads();
    if (threadIdx.x == 0) {
      complete();
      stopwatch.stop();
    }
    slot = slot + 1 < b.slots ? slot + 1 : 0;
  }
  if (threadIdx.x == 0) stopwatch.finish(b.report, b.rounds);
}

KERNEL FILLS_A_BLOCK serial_transfers(TransferBatch b) {
  if (!is_chosen(b.report, b.multiprocessor)) return;
  b.get ? one_by_one(b, true) : one_by_one(b, false);
}

#include "ping_pong.cuh"
