// What one GPU can do, measured by plain CUDA that shares no code with linkgauge.
// Run it on the same card as linkgauge and divide: that ratio is "percent of the limit".
//
//   nvcc -arch=native -O3 -std=c++17 yardstick.cu -o yardstick && ./yardstick [latency]
//
// Output: one "name bytes value unit" line per figure, each the median of 9 timings.
// GB/s is payload bytes / 1e9, counted once. Managed memory stays at or below 64 MiB.
#include <cuda_runtime.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <vector>

#define CHECK(call)                                                    \
  if (cudaError_t status = (call)) {                                   \
    std::fprintf(stderr, "%s: %s\n", #call, cudaGetErrorName(status)); \
    std::exit(1);                                                      \
  }

using Word = unsigned long long;
using Step = std::function<void()>;
constexpr size_t KiB = 1024, MiB = 1024 * KiB, GiB = 1024 * MiB;
constexpr int THREADS = 256;

// Kernels fold what they read into this, so that the compiler keeps the reads.
__device__ Word sink;

enum class Op { Add, FetchAdd, CompareSwap };

template <Op op>
__global__ void atomics(Word* words, size_t count, int rounds) {
  size_t stride = size_t(gridDim.x) * blockDim.x;
  Word seen = 0;
  for (int round = 0; round < rounds; round++) {
#pragma unroll 4
    for (size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x; i < count; i += stride) {
      if (op == Op::Add) asm volatile("red.relaxed.sys.global.add.u64 [%0], 3;" ::"l"(words + i));
      if (op == Op::FetchAdd) seen += atomicAdd_system(words + i, Word(3));
      if (op == Op::CompareSwap) seen += atomicCAS_system(words + i, Word(round), Word(round + 1));
    }
  }
  if (seen == ~Word(0)) sink = seen;
}

enum class Chain { FetchAdd, CompareSwap, AddAndFence, SwapAndFence, CopyAndFence };

// One operation is in flight at a time: the next needs its result, or a fence lies between them.
// Of all the blocks, the first to come to `multiprocessor` does the work.
template <Chain kind>
__global__ void chain(Word* words, int length, unsigned multiprocessor, unsigned* taken) {
  unsigned here;
  asm("mov.u32 %0, %%smid;" : "=r"(here));
  if (here != multiprocessor || atomicExch(taken, 1) != 0) return;
  Word* word = words + threadIdx.x;  // not known to be uniform, so that the compiler merges no adds
  Word seen = 1;
  for (int i = 0; i < length; i++) {
    if (kind == Chain::FetchAdd) seen = atomicAdd_system(word, seen);
    if (kind == Chain::CompareSwap) seen = atomicCAS_system(word, seen, seen);
    if (kind == Chain::AddAndFence) asm volatile("red.relaxed.sys.global.add.u64 [%0], 3;" ::"l"(word));
    if (kind == Chain::SwapAndFence) seen = atomicExch_system(word, seen);
    if (kind == Chain::CopyAndFence) __stcg(word + 16, __ldcg(word));
    if (kind >= Chain::AddAndFence) __threadfence_system();
  }
  sink = seen;
}

__global__ void read_all(const uint4* data, size_t count) {
  size_t stride = size_t(gridDim.x) * blockDim.x;
  unsigned seen = 0;
  for (size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x; i < count; i += stride) {
    uint4 v = data[i];
    seen += v.x ^ v.y ^ v.z ^ v.w;
  }
  if (seen == ~0u) sink = seen;
}

// Streams global memory through an eight-stage ring in shared memory.
template <int BYTES>
__global__ void async_copy(const char* data, size_t size) {
  __shared__ __align__(16) char ring[8][THREADS * BYTES];
  size_t stride = size_t(gridDim.x) * THREADS * BYTES;
  unsigned seen = 0, stage = 0;
  for (size_t at = (size_t(blockIdx.x) * THREADS + threadIdx.x) * BYTES; at < size; at += stride, stage++) {
    unsigned slot = __cvta_generic_to_shared(&ring[stage % 8][threadIdx.x * BYTES]);
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(slot), "l"(data + at), "n"(BYTES) : "memory");
    asm volatile("cp.async.commit_group; cp.async.wait_group 6;" ::: "memory");
    if (stage >= 6) seen += *reinterpret_cast<unsigned*>(&ring[(stage - 6) % 8][threadIdx.x * BYTES]);
  }
  asm volatile("cp.async.wait_all;");
  if (seen == ~0u) sink = seen;
}

double median_seconds(const Step& timed, const Step& untimed_before) {
  cudaEvent_t start, stop;
  CHECK(cudaEventCreate(&start));
  CHECK(cudaEventCreate(&stop));
  std::vector<float> samples(10);
  for (float& ms : samples) {
    untimed_before();
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaEventRecord(start));
    timed();
    CHECK(cudaGetLastError());
    CHECK(cudaEventRecord(stop));
    CHECK(cudaEventSynchronize(stop));
    CHECK(cudaEventElapsedTime(&ms, start, stop));
  }
  CHECK(cudaEventDestroy(start));
  CHECK(cudaEventDestroy(stop));
  std::sort(samples.begin() + 1, samples.end());  // the first is the warm-up
  return samples[5] / 1e3;
}

void bandwidth(const char* name, size_t size, int rounds, const Step& timed, const Step& before = [] {}) {
  std::printf("%-22s %10zu %9.2f GB/s\n", name, size, double(size) * rounds / median_seconds(timed, before) / 1e9);
}

// A word in the far half of a large L2 takes almost twice as long, so this is of the nearest multiprocessor.
template <Chain kind>
void latency(const char* name, Word* words, int multiprocessors) {
  constexpr int LENGTH = 4000;
  unsigned* taken;
  CHECK(cudaMalloc(&taken, sizeof *taken));
  double best = 1e9;
  for (int multiprocessor = 0; multiprocessor < std::min(32, multiprocessors); multiprocessor += 2) {
    double seconds = median_seconds([&] { chain<kind><<<4 * multiprocessors, 1>>>(words, LENGTH, multiprocessor, taken); },
                                    [&] { CHECK(cudaMemset(taken, 0, sizeof *taken)); });
    unsigned ran;
    CHECK(cudaMemcpy(&ran, taken, sizeof ran, cudaMemcpyDeviceToHost));
    if (ran) best = std::min(best, seconds);
  }
  CHECK(cudaFree(taken));
  std::printf("%-22s %10d %9.4f us\n", name, 8, best / LENGTH * 1e6);
}

void prefetch(char* managed, size_t size, bool to_host) {
#if CUDART_VERSION >= 13000
  CHECK(cudaMemPrefetchAsync(managed, size, {to_host ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice, 0}, 0));
#else
  CHECK(cudaMemPrefetchAsync(managed, size, to_host ? cudaCpuDeviceId : 0));
#endif
}

int main(int argc, char** argv) {
  cudaDeviceProp gpu;
  CHECK(cudaGetDeviceProperties(&gpu, 0));
  std::printf("# %s\n", gpu.name);
  const int sms = gpu.multiProcessorCount;
  char *a, *b, *pinned;
  CHECK(cudaMalloc(&a, GiB));
  CHECK(cudaMalloc(&b, GiB));
  Word* words = reinterpret_cast<Word*>(b);
  latency<Chain::FetchAdd>("fetch_add_chain", words, sms);
  latency<Chain::CompareSwap>("compare_swap_chain", words, sms);
  latency<Chain::AddAndFence>("add_fence_chain", words, sms);
  latency<Chain::SwapAndFence>("swap_fence_chain", words, sms);
  latency<Chain::CopyAndFence>("copy_fence_chain", words, sms);
  if (argc > 1 && std::strcmp(argv[1], "latency") == 0) return 0;

  CHECK(cudaMallocHost(&pinned, 256 * MiB));
  CHECK(cudaMemset(a, 0x5a, GiB));
  std::memset(pinned, 0x5a, 256 * MiB);

  for (size_t size : {64 * KiB, 4 * MiB, 16 * MiB, GiB}) {
    size_t count = size / sizeof(Word);
    int rounds = size == GiB ? 2 : 200, blocks = std::min<size_t>(sms * 8, count / THREADS);
    Step zero = [&] { CHECK(cudaMemset(words, 0, size)); };  // every compare-swap succeeds
    bandwidth("atomic_add", size, rounds, [&] { atomics<Op::Add><<<blocks, THREADS>>>(words, count, rounds); }, zero);
    bandwidth("atomic_fetch_add", size, rounds, [&] { atomics<Op::FetchAdd><<<blocks, THREADS>>>(words, count, rounds); }, zero);
    bandwidth("atomic_compare_swap", size, rounds, [&] { atomics<Op::CompareSwap><<<blocks, THREADS>>>(words, count, rounds); }, zero);
  }

  bandwidth("device_copy", GiB, 1, [&] { CHECK(cudaMemcpyAsync(b, a, GiB, cudaMemcpyDeviceToDevice)); });
  bandwidth("device_read", GiB, 1, [&] { read_all<<<sms * 32, THREADS>>>(reinterpret_cast<uint4*>(a), GiB / 16); });
  bandwidth("memset", GiB, 1, [&] { CHECK(cudaMemsetAsync(b, 7, GiB)); });
  bandwidth("async_copy_4", GiB, 1, [&] { async_copy<4><<<sms * 8, THREADS>>>(a, GiB); });
  bandwidth("async_copy_16", GiB, 1, [&] { async_copy<16><<<sms * 6, THREADS>>>(a, GiB); });
  bandwidth("pinned_to_device", 256 * MiB, 1, [&] { CHECK(cudaMemcpyAsync(b, pinned, 256 * MiB, cudaMemcpyHostToDevice)); });
  bandwidth("device_to_pinned", 256 * MiB, 1, [&] { CHECK(cudaMemcpyAsync(pinned, a, 256 * MiB, cudaMemcpyDeviceToHost)); });

  for (size_t size : {2 * MiB, 64 * MiB}) {
    char* managed;
    CHECK(cudaMallocManaged(&managed, size));
    std::memset(managed, 0x5a, size);
    Step to_host = [&] { prefetch(managed, size, true); };
    Step to_device = [&] { prefetch(managed, size, false); };
    bandwidth("prefetch_to_device", size, 1, to_device, to_host);
    bandwidth("prefetch_to_host", size, 1, to_host, to_device);
    bandwidth("fault_to_device", size, 1, [&] { read_all<<<sms * 8, THREADS>>>(reinterpret_cast<uint4*>(managed), size / 16); }, to_host);
    CHECK(cudaFree(managed));
  }
}
