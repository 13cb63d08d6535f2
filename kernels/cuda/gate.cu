#include "common.cuh"

// Holds a stream until the host sets `flags[0]`, or sets `flags[1]` and gives up after `limit_ns`.
KERNEL gate(volatile u32* flags, u64 limit_ns) {
  const u64 start = nanoseconds();
  while (!flags[0]) {
    if (nanoseconds() - start > limit_ns) {
      flags[1] = 1;
      return;
    }
  }
}
