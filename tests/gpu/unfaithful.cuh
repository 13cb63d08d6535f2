// Gets one operation wrong in each batch, and says nothing. verification.rs puts this into the
// real kernels, after setting FAULT, AUDIT (whether the audit is struck, or else the timed batches) and
// ATOMICS (which of the two programs this is).

enum Fault { drop, repeat, misplace, wrong_value };

#if ATOMICS
#include "atomics.cuh"

struct Unfaithful {
  Word* before_the_buffer;
  bool struck;

  // Strikes the middle operation of the last round.
  template <typename Batch>
  __device__ Unfaithful(const Batch& b, u64 word, u64 step) : before_the_buffer(b.words - 1) {
    const u64 round = b.first_round + b.rounds - 1, op = b.ops_per_round / 2;
    struck = (b.word_per_round != 0) == AUDIT && word == round * b.word_per_round + op * b.word_per_op &&
             step == round * b.step_per_round + op * b.step_per_op;
  }

  template <Op op, bool fetch>
  __device__ Word issue(Word* word, Operands x, int pe) const {
    // The dropped operation still fetches the right value, so only the memory can give it away.
    if (struck && FAULT == drop) return fetch ? ::issue<Op::Add, true>(word, {0, 0}, pe) : 0;
    if (struck && FAULT == repeat) ::issue<op, fetch>(word, x, pe);
    const Word fetched = ::issue<op, fetch>(struck && FAULT == misplace ? before_the_buffer : word, x, pe);
    return struck && FAULT == wrong_value && fetch ? fetched ^ 0x10 : fetched;
  }
};

#define issue Unfaithful(b, word, step).issue

#else
#include "latency.cuh"

// Strikes the fourth slot, which is the last of a timed batch. An audit has five rounds.
template <typename Batch>
__device__ u64 unfaithful_len(const Batch& b, u64 offset, u64 len) {
  if (offset != 3 * b.size || (b.rounds == 5) != AUDIT) return len;
  return FAULT == drop ? 0 : FAULT == misplace ? len + 1 : len;
}

#define wrong_at(b, offset, len) piece_at(b, offset, unfaithful_len(b, offset, len))
#define put_with_faults(b, slot, len) put_with_signal(b, slot, FAULT == drop && slot == 3 ? 0 : len)

#endif
