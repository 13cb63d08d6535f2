// The operands of each atomic, as bench-defs' `atomics` module defines them. The constants in
// capitals come from there, and WIDTH is the bits of a word.
#pragma once

#include "remote.cuh"

#define PASTE(a, b, c) a##b##c
#define JOIN(a, b, c) PASTE(a, b, c)

#ifdef NVSHMEM
using Word = JOIN(uint, WIDTH, _t);
#else
using Word = JOIN(u, WIDTH, );
#endif

enum class Op { Inc, Add, And, Or, Xor, Set, CompareSwap };

struct Operands {
  Word value, compare;
};

template <Op op>
__device__ inline Operands operands(u64 seed, u64 word, u64 step) {
  const Word tag = seed + word * SLOPE, before = tag + step * STEP, after = before + STEP;
  const Word or_value = (tag & REPEATED_BITS) | Word(1) << ((u32(step) * 26 + 1) % WIDTH);
  if (op == Op::Inc) return {1, before};
  if (op == Op::Add) return {Word(STEP), before};
  if (op == Op::And) return {~or_value, before};
  if (op == Op::Or) return {or_value, before};
  if (op == Op::Xor) return {before ^ after, before};
  return {after, before};
}

__device__ inline u64 scramble(u64 x) {
  x = (x ^ (x >> 29)) * SCRAMBLE;
  return x ^ (x >> 32);
}

// What a fetched value adds to a chained checksum.
template <Op op>
__device__ inline u64 link(Word fetched, Word value) {
  const Word left = op == Op::And ? fetched & value : op == Op::Or ? fetched | value : op == Op::Xor ? fetched ^ value : value;
  return scramble(left) - scramble(fetched);
}

#ifdef NVSHMEM

#define CALL(name) JOIN(nvshmem_uint, WIDTH, _atomic_##name)

template <Op op, bool fetch>
__device__ inline Word issue(Word* word, Operands x, int pe) {
  if constexpr (fetch) {
    if (op == Op::Inc) return CALL(fetch_inc)(word, pe);
    if (op == Op::Add) return CALL(fetch_add)(word, x.value, pe);
    if (op == Op::And) return CALL(fetch_and)(word, x.value, pe);
    if (op == Op::Or) return CALL(fetch_or)(word, x.value, pe);
    if (op == Op::Xor) return CALL(fetch_xor)(word, x.value, pe);
    if (op == Op::Set) return CALL(swap)(word, x.value, pe);
    return CALL(compare_swap)(word, x.compare, x.value, pe);
  } else {
    if (op == Op::Inc) CALL(inc)(word, pe);
    if (op == Op::Add) CALL(add)(word, x.value, pe);
    if (op == Op::And) CALL(and)(word, x.value, pe);
    if (op == Op::Or) CALL(or)(word, x.value, pe);
    if (op == Op::Xor) CALL(xor)(word, x.value, pe);
    if (op == Op::Set) CALL(set)(word, x.value, pe);
    return 0;
  }
}

#else

// In assembly, so that the compiler can neither merge operations nor choose whether they fetch.
#if WIDTH == 64
#define BITS "64"
#define REG "l"
#else
#define BITS "32"
#define REG "r"
#endif
#define RED(name) asm volatile("red.sys.global." name BITS " [%0], %1;" ::"l"(word), REG(x.value))
#define ATOM(name) asm volatile("atom.sys.global." name BITS " %0, [%1], %2;" : "=" REG(old) : "l"(word), REG(x.value))

template <Op op, bool fetch>
__device__ inline Word issue(Word* word, Operands x, int) {
  Word old = 0;
  if (op == Op::CompareSwap) {
    asm volatile("atom.sys.global.cas.b" BITS " %0, [%1], %2, %3;" : "=" REG(old) : "l"(word), REG(x.compare), REG(x.value));
  } else if (op == Op::Set) {
    ATOM("exch.b");
  } else if (fetch) {
    if (op == Op::Inc || op == Op::Add) ATOM("add.u");
    if (op == Op::And) ATOM("and.b");
    if (op == Op::Or) ATOM("or.b");
    if (op == Op::Xor) ATOM("xor.b");
  } else {
    if (op == Op::Inc || op == Op::Add) RED("add.u");
    if (op == Op::And) RED("and.b");
    if (op == Op::Or) RED("or.b");
    if (op == Op::Xor) RED("xor.b");
  }
  return fetch ? old : 0;
}

#endif
