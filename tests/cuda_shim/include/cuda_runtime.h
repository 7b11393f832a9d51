#pragma once

// Stands in for CUDA's header, so that a C++ compiler builds the kernels for the CPU. It has only
// what kernels of this kind use, under CUDA's names.

#include <math.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstring>
#include <functional>
#include <source_location>
#include <utility>

#define __global__
#define __device__
#define __host__
#define __grid_constant__
#define __launch_bounds__(...)
// Blocks run one at a time.
#define __shared__ static

struct dim3 {
  unsigned x, y, z;

  dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) noexcept : x(x), y(y), z(z) {}
};

struct alignas(16) int4 {
  int x, y, z, w;
};

extern dim3 threadIdx, blockIdx, blockDim, gridDim;

enum cudaMemcpyKind : int { cudaMemcpyDeviceToHost = 2 };

enum cudaError_t : int {
  cudaSuccess = 0,
  cudaErrorInvalidConfiguration = 9,
  cudaErrorInvalidDevice = 101,
  cudaErrorInvalidResourceHandle = 400,
};

/// A stream belongs to one device.
struct CUstream_st {
  int device;
};
using cudaStream_t = CUstream_st*;

struct cudaLaunchConfig_t {
  dim3 gridDim;
  dim3 blockDim;
  cudaStream_t stream = nullptr;
};

struct cudaFuncAttributes {};

namespace shim {

inline constexpr int kDevices = 2;
inline constexpr int kWarp = 32;

/// Runs `thread` for every thread of the grid, at once. The stream must be the current device's.
cudaError_t launch(const cudaLaunchConfig_t& config, const std::function<void()>& thread);

/// Waits for the whole warp, and returns the word that each of its threads brought. The process
/// ends unless all 32 come, from the same line, with a full mask and the same `argument`.
const unsigned* meet_warp(unsigned mask, unsigned word, int argument, std::source_location site);

/// Waits for the whole block. The process ends unless all threads come, from the same line.
void meet_block(std::source_location site);

}  // namespace shim

cudaError_t cudaGetDevice(int* device);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaMemsetAsync(void* data, int value, std::size_t bytes, cudaStream_t stream);
cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
const char* cudaGetErrorName(cudaError_t status);
inline const char* cudaGetErrorString(cudaError_t /*status*/) { return "refused by the shim"; }
inline cudaError_t cudaGetLastError() { return cudaSuccess; }

template <class Kernel>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* /*attributes*/, Kernel* /*kernel*/) {
  return cudaSuccess;
}

template <class Argument>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Argument),
                               const Argument& argument) {
  static_assert(sizeof(Argument) <= 4096, "too large for a kernel's parameters");
  return shim::launch(*config, [&] { kernel(argument); });
}

inline unsigned __shfl_xor_sync(unsigned mask, unsigned word, int distance,
                                std::source_location site = std::source_location::current()) {
  const unsigned* words = shim::meet_warp(mask, word, distance, site);
  return words[(threadIdx.x ^ distance) % shim::kWarp];
}

inline int __any_sync(unsigned mask, bool holds,
                      std::source_location site = std::source_location::current()) {
  const unsigned* votes = shim::meet_warp(mask, holds ? 1 : 0, 0, site);
  return std::count(votes, votes + shim::kWarp, 1U) > 0 ? 1 : 0;
}

inline unsigned __shfl_sync(unsigned mask, unsigned word, int lane,
                            std::source_location site = std::source_location::current()) {
  return shim::meet_warp(mask, word, lane, site)[lane];
}

inline unsigned __match_any_sync(unsigned mask, unsigned word,
                                 std::source_location site = std::source_location::current()) {
  const unsigned* words = shim::meet_warp(mask, word, 0, site);
  unsigned same = 0;
  for (unsigned lane = 0; lane < shim::kWarp; ++lane) same |= words[lane] == word ? 1U << lane : 0;
  return same;
}

inline unsigned __ballot_sync(unsigned mask, bool holds,
                              std::source_location site = std::source_location::current()) {
  const unsigned alike = __match_any_sync(mask, holds ? 1 : 0, site);
  return holds ? alike : ~alike;
}

inline int __clz(int bits) { return std::countl_zero(static_cast<unsigned>(bits)); }
inline int __popc(unsigned bits) { return std::popcount(bits); }

inline void __syncwarp(std::source_location site = std::source_location::current()) {
  shim::meet_warp(~0U, 0, 0, site);
}

inline void __syncthreads(std::source_location site = std::source_location::current()) {
  shim::meet_block(site);
}

// Threads take turns only at the meetings above, so plain updates are atomic.
template <class T>
T atomicAdd(T* address, T value) {
  return std::exchange(*address, *address + value);
}

template <class T>
T atomicMax(T* address, T value) {
  return std::exchange(*address, std::max(*address, value));
}

template <class T>
T atomicMin(T* address, T value) {
  return std::exchange(*address, std::min(*address, value));
}

template <class T>
T atomicCAS(T* address, T expected, T value) {
  return std::exchange(*address, *address == expected ? value : *address);
}

template <class T>
T __ldg(const T* address) {
  return *address;
}

template <class T>
void __stcs(T* address, T value) {
  *address = value;
}

template <class T>
T min(T a, T b) {
  return b < a ? b : a;
}

template <class T>
T max(T a, T b) {
  return a < b ? b : a;
}

inline float __fmul_rn(float a, float b) { return a * b; }
inline double __dmul_rn(double a, double b) { return a * b; }
