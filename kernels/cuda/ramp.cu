// Writes and checks a span of bench-defs' `ramp` module. SLOPE and STEP_INVERSE come from there.
#include "common.cuh"

struct Word {
  u8* at;
  u32 bytes;
  u64 value;

  __device__ bool is_aligned(u32 size) const { return bytes == size && u64(at) % size == 0; }
};

struct Span {
  u8* bytes;
  u64 len, count, stride, word_bytes;
  u64 start, keep, flip, slack;

  __device__ u64 words_per_block() const { return (len + word_bytes - 1) / word_bytes; }

  __device__ u64 words() const { return count * words_per_block(); }

  // The last word of a block may be cut short.
  __device__ Word word(u64 i) const {
    const u64 block = count == 1 ? 0 : i / words_per_block();
    const u64 skip = (i - block * words_per_block()) * word_bytes;
    const u32 size = min(word_bytes, len - skip);
    const u64 value = (((start + i * SLOPE) & keep) ^ flip) & (~0ull >> (64 - 8 * size));
    return {bytes + block * stride + skip, size, value};
  }
};

KERNEL fill(Span span, u64*) {
  for (u64 i = thread_in_grid(); i < span.words(); i += threads_in_grid()) {
    const Word word = span.word(i);
    if (word.is_aligned(8)) {
      *reinterpret_cast<u64*>(word.at) = word.value;
    } else if (word.is_aligned(4)) {
      *reinterpret_cast<u32*>(word.at) = word.value;
    } else {
      for (u32 b = 0; b < word.bytes; b++) word.at[b] = word.value >> (8 * b);
    }
  }
}

// Lowers `*first_wrong` to the index of each wrong word.
KERNEL check(Span span, u64* first_wrong) {
  const u64 width = ~0ull >> (64 - 8 * span.word_bytes);
  for (u64 i = thread_in_grid(); i < span.words(); i += threads_in_grid()) {
    const Word word = span.word(i);
    u64 actual = 0;
    if (word.is_aligned(8)) {
      actual = *reinterpret_cast<const u64*>(word.at);
    } else if (word.is_aligned(4)) {
      actual = *reinterpret_cast<const u32*>(word.at);
    } else {
      for (u32 b = 0; b < word.bytes; b++) actual |= u64(word.at[b]) << (8 * b);
    }
    const u64 steps_behind = ((word.value - actual) * STEP_INVERSE) & width;
    if (steps_behind > span.slack) {
      atomicMin(first_wrong, i);
      return;
    }
  }
}
