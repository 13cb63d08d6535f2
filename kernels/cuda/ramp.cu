// Writes and checks a span of bench-defs' `ramp` module. SLOPE and STEP_INVERSE come from there.
#include "common.cuh"

struct Span {
  u8* bytes;
  u64 len, word_bytes;
  u64 start, keep, flip, slack;

  __device__ u64 words() const { return (len + word_bytes - 1) / word_bytes; }

  // The last word may be cut short.
  __device__ u32 bytes_of(u64 i) const { return min(word_bytes, len - i * word_bytes); }

  __device__ u64 word(u64 i) const {
    return (((start + i * SLOPE) & keep) ^ flip) & (~0ull >> (64 - 8 * bytes_of(i)));
  }

  __device__ bool is_aligned(u64 i, u32 size) const { return bytes_of(i) == size && u64(bytes) % size == 0; }
};

KERNEL fill(Span span, u64*) {
  for (u64 i = thread_in_grid(); i < span.words(); i += threads_in_grid()) {
    u8* at = span.bytes + i * span.word_bytes;
    const u64 word = span.word(i);
    if (span.is_aligned(i, 8)) {
      *reinterpret_cast<u64*>(at) = word;
    } else if (span.is_aligned(i, 4)) {
      *reinterpret_cast<u32*>(at) = word;
    } else {
      for (u32 b = 0; b < span.bytes_of(i); b++) at[b] = word >> (8 * b);
    }
  }
}

// Lowers `*first_wrong` to the index of each wrong word.
KERNEL check(Span span, u64* first_wrong) {
  const u64 width = ~0ull >> (64 - 8 * span.word_bytes);
  for (u64 i = thread_in_grid(); i < span.words(); i += threads_in_grid()) {
    const u8* at = span.bytes + i * span.word_bytes;
    u64 actual = 0;
    if (span.is_aligned(i, 8)) {
      actual = *reinterpret_cast<const u64*>(at);
    } else if (span.is_aligned(i, 4)) {
      actual = *reinterpret_cast<const u32*>(at);
    } else {
      for (u32 b = 0; b < span.bytes_of(i); b++) actual |= u64(at[b]) << (8 * b);
    }
    const u64 steps_behind = ((span.word(i) - actual) * STEP_INVERSE) & width;
    if (steps_behind > span.slack) {
      atomicMin(first_wrong, i);
      return;
    }
  }
}
