// The device's copy of `bench_defs::local::pattern::Pattern`.
#pragma once
#include "common.cuh"

struct Pattern {
  u32 base, step, walk, flip;

  __device__ u32 word(u64 index) const { return (base + step * u32(index)) ^ (walk << (index % 32)) ^ flip; }
};
