// Filling, reading, copying and verifying buffers. Every kernel works with any grid.
#include "pattern.cuh"

// The device's copy of `bench_defs::local::region::Region`.
struct Region {
  u64 buffer[3], origin[3], extent[3];

  __device__ bool covers(int axis, u64 at) const { return at - origin[axis] < extent[axis]; }

  // The bytes of a word that lie outside the box, as a mask. A word never straddles two rows.
  __device__ u32 outside(u64 index) const {
    const u64 row = index * 4 / buffer[0], x = index * 4 - row * buffer[0];
    if (!covers(1, row % buffer[1]) || !covers(2, row / buffer[1])) return ~0u;
    u32 mask = 0;
    for (int byte = 0; byte < 4; byte++) mask |= covers(0, x + byte) ? 0 : 0xffu << 8 * byte;
    return mask;
  }
};

KERNEL fill(u32* words, u64 count, Pattern pattern) {
  for (u64 i = thread_in_grid(); i < count; i += threads_in_grid()) words[i] = pattern.word(i);
}

// Adds the number of wrong words to `verdict[0]`, and lowers `verdict[1]` to the index of the first.
KERNEL verify(const u32* words, u64 count, Pattern pattern, Region region, u64* verdict) {
  u64 wrong = 0, first = ~0ull;
  for (u64 i = thread_in_grid(); i < count; i += threads_in_grid()) {
    if (words[i] != (pattern.word(i) ^ region.outside(i))) wrong++, first = min(first, i);
  }
  if (wrong) atomicAdd(verdict, wrong), atomicMin(verdict + 1, first);
}

// Reads every byte. The compiler must keep the loads, because it cannot know that `never` is null.
KERNEL touch(const uint4* data, u64 count, u32* never) {
  u32 seen = 0;
  for (u64 i = thread_in_grid(); i < count; i += threads_in_grid()) {
    const uint4 value = data[i];
    seen += value.x ^ value.y ^ value.z ^ value.w;
  }
  if (seen == 1 && never) *never = seen;
}

// Moves 16 bytes at a time where both ends are aligned alike, and the rest byte by byte.
KERNEL copy(u8* to, const u8* from, u64 size) {
  const bool alike = (u64(to) ^ u64(from)) % 16 == 0;
  const u64 head = alike ? min(size, -u64(to) % 16) : size;
  const u64 vectors = (size - head) / 16, tail = head + vectors * 16;
  const u64 start = thread_in_grid(), stride = threads_in_grid();
  for (u64 i = start; i < head; i += stride) to[i] = from[i];
  for (u64 i = start; i < vectors; i += stride) ((uint4*)(to + head))[i] = ((const uint4*)(from + head))[i];
  for (u64 i = tail + start; i < size; i += stride) to[i] = from[i];
}

KERNEL square(u32* squares, const u32* words, u64 count) {
  for (u64 i = thread_in_grid(); i < count; i += threads_in_grid()) squares[i] = words[i] * words[i];
}
