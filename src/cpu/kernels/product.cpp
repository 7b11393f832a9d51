#include "cpu/kernels/product.h"

#include "cpu/kernels/edges.h"

// A small matrix product, tile by tile. A tile's sums and one row of its right factor fill the 16
// registers of AVX2, or the 32 of AVX-512.
namespace edgewise::cpu {
namespace {

constexpr int kTileRows = 6;
constexpr int kTileVectors = kVectorBytes == 64 ? 4 : 2;

template <class T, int kVectors>
EDGEWISE_INLINE void multiply_tile(const Product& product, int64_t row, int64_t column) {
  const T* left[kTileRows];
  Vec<T> sums[kTileRows][kVectors];
  unrolled<kTileRows>([&](int i) EDGEWISE_LAMBDA {
    // A short tile repeats the last row, and does not store it again.
    left[i] = static_cast<const T*>(product.left[smaller(row + i, product.rows - 1)]);
    unrolled<kVectors>([&](int j) EDGEWISE_LAMBDA { sums[i][j] = Vec<T>{}; });
  });
  const T* right = static_cast<const T*>(product.right) + column;
  const int64_t end = product.depth * product.step;
  for (int64_t at = 0; at < end; at += product.step, right += product.stride) {
    Vec<T> factors[kVectors];
    unrolled<kVectors>([&](int j) EDGEWISE_LAMBDA { factors[j] = load(right + (j * kLanes<T>)); });
    unrolled<kTileRows>([&](int i) EDGEWISE_LAMBDA {
      const Vec<T> value = splat<T>(left[i][at]);
      unrolled<kVectors>([&](int j) EDGEWISE_LAMBDA { sums[i][j] += value * factors[j]; });
    });
  }
  // Only the last vector can be short.
  const int64_t last = product.columns - column - ((kVectors - 1) * kLanes<T>);
  unrolled<kTileRows>([&](int i) EDGEWISE_LAMBDA {
    if (row + i >= product.rows) return;
    if (product.addend != nullptr) {
      const T* addend = static_cast<const T*>(product.addend[row + i]) + column;
      unrolled<kVectors>([&](int j) EDGEWISE_LAMBDA {
        sums[i][j] += load_first(addend + (j * kLanes<T>), j == kVectors - 1 ? last : kLanes<T>);
      });
    }
    T* out = static_cast<T*>(product.out[row + i]) + column;
    unrolled<kVectors>([&](int j) EDGEWISE_LAMBDA {
      store_first(out + (j * kLanes<T>), sums[i][j], j == kVectors - 1 ? last : kLanes<T>);
    });
  });
}

/// A tile of kVectors, or of fewer if the columns end sooner.
template <class T, int kVectors>
EDGEWISE_INLINE void multiply_up_to(const Product& product, int64_t row, int64_t column) {
  if constexpr (kVectors > 1) {
    if (column + ((kVectors - 1) * kLanes<T>) >= product.columns) {
      multiply_up_to<T, kVectors - 1>(product, row, column);
      return;
    }
  }
  multiply_tile<T, kVectors>(product, row, column);
}

/// A copy of `product`, so that the compiler knows that no store changes it.
template <class T>
void multiply_tiles(const Product product) {
  for (int64_t row = 0; row < product.rows; row += kTileRows) {
    for (int64_t column = 0; column < product.columns; column += kTileVectors * kLanes<T>) {
      multiply_up_to<T, kTileVectors>(product, row, column);
    }
  }
}

}  // namespace

template <>
void multiply<kIsa>(const Product& product) {
  (product.dtype == DType::kFloat64 ? multiply_tiles<double> : multiply_tiles<float>)(product);
}

}  // namespace edgewise::cpu
