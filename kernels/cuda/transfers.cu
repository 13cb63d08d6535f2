// Puts and gets. Each transfer is cut into pieces, and a block moves one piece at a time.
#include "remote.cuh"

#ifdef NVSHMEM
#include <device/nvshmemx_defines.h>
#endif

struct TransferBatch {
  u8 *to, *from;
  Report* report;
  u64 size, rounds, slots, window;
  u64 piece;  // a multiple of 16
  int pe;
  u32 get, singles;
};

// `to` and `from` are equally far from a 16-byte boundary. Loads go past L1, which would otherwise
// answer a repeated get; for NVSHMEM's own loads, the fence after each window empties it.
__device__ inline void move_piece(const TransferBatch& b, bool get, u64 offset, u64 len) {
  u8* to = b.to + offset;
  const u8* from = b.from + offset;
#ifdef NVSHMEM
  get ? nvshmemx_getmem_nbi_block(to, from, len, b.pe) : nvshmemx_putmem_nbi_block(to, from, len, b.pe);
#else
  const u64 head = min(len, -u64(to) % 16), vectors = (len - head) / 16, threads = blockDim.x;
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
    const u64 at = loose < head ? loose : loose + 16 * vectors;
    __stcg(to + at, __ldcg(from + at));
  }
#endif
}

// A block has the same pieces in every window and completes them before the next, so no two
// transfers to one place are ever in flight.
__device__ __forceinline__ void all_windows(const TransferBatch& b, bool get, bool singles) {
  const bool times = singles && threadIdx.x == 0;
  const u64 pieces = (b.size + b.piece - 1) / b.piece;
  const u64 first_round = blockIdx.x / pieces, first_piece = blockIdx.x % pieces;
  const u64 round_stride = gridDim.x / pieces, piece_stride = gridDim.x % pieces;
  Stopwatch stopwatch(b.report);
  for (u64 done = 0, slot = 0; done < b.rounds; done += b.window) {
    const u64 in_window = min(b.window, b.rounds - done);
    if (times) stopwatch.start();
    for (u64 round = first_round, piece = first_piece; round < in_window;) {
      const u64 skip = piece * b.piece;
      move_piece(b, get, (slot + round) * b.size + skip, min(b.piece, b.size - skip));
      piece += piece_stride;
      round += round_stride + (piece >= pieces);
      if (piece >= pieces) piece -= pieces;
    }
    complete_block();
    if (times) stopwatch.stop(done);
    slot = slot + b.window < b.slots ? slot + b.window : 0;
  }
  if (times) stopwatch.finish();
}

KERNEL FILLS_THE_GPU transfer(TransferBatch b) {
#ifdef NVSHMEM
  // Each case gets a loop of its own. In a shared one, NVRTC 13.5 spills registers inside NVSHMEM's copy.
  if (b.singles) return b.get ? all_windows(b, true, true) : all_windows(b, false, true);
  b.get ? all_windows(b, true, false) : all_windows(b, false, false);
#else
  all_windows(b, b.get, b.singles);
#endif
}
