#pragma once

#include <array>
#include <cstdint>

namespace edgewise {

enum class DType : std::uint8_t { kFloat16, kBFloat16, kFloat32, kFloat64, kInt32, kInt64 };

/// The size of one element in bytes.
constexpr int size_of(DType dtype) {
  if (dtype == DType::kFloat16 || dtype == DType::kBFloat16) return 2;
  return dtype == DType::kFloat32 || dtype == DType::kInt32 ? 4 : 8;
}

/// The type in which sums of a float type are kept.
constexpr DType accumulator_of(DType dtype) {
  return dtype == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
}

struct Device {
  /// The index of a CUDA device, or -1 for the CPU.
  int cuda_index = -1;

  [[nodiscard]] constexpr bool is_cuda() const { return cuda_index >= 0; }
  constexpr bool operator==(const Device&) const = default;
};

inline constexpr int kMaxDims = 12;

/// A contiguous row-major array in the caller's memory.
struct View {
  void* data = nullptr;
  DType dtype = DType::kFloat32;
  Device device;
  int ndim = 0;
  std::array<std::int64_t, kMaxDims> shape{};

  /// The length of the first dimension.
  [[nodiscard]] constexpr std::int64_t rows() const { return ndim == 0 ? 1 : shape[0]; }

  /// The number of elements in one row.
  [[nodiscard]] constexpr std::int64_t width() const {
    std::int64_t product = 1;
    for (int dim = 1; dim < ndim; ++dim) product *= shape[dim];
    return product;
  }
};

}  // namespace edgewise
