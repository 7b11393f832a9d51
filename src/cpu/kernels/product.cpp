#include "cpu/kernels/product.h"

#include "cpu/kernels/edges.h"

// A small matrix product, tile by tile. A tile's sums and one row of its right factor fill the 16
// registers of AVX2, or the 32 of AVX-512.
namespace edgewise::cpu {
namespace {

constexpr int kTileRows = 6;
// For the last rows. Fewer would take no less time, since each sum waits for the one before.
constexpr int kShortTileRows = 4;
constexpr int kTileVectors = kVectorBytes == 64 ? 4 : 2;
static_assert(kStripBytes % (int64_t{kTileVectors} * kVectorBytes) == 0);

/// The rows that some tiles share. A short band repeats its last row, and does not store it again.
template <class T>
struct Band {
  int64_t count;
  const T* left[kTileRows];
  const T* addend[kTileRows];
  T* out[kTileRows];

  EDGEWISE_INLINE Band(const Product& product, int64_t first)
      : count(smaller(kTileRows, product.rows - first)) {
    const auto find = [&]<class Row>(const auto& starts, Row** rows) EDGEWISE_LAMBDA {
      unrolled<kTileRows>([&](int i) EDGEWISE_LAMBDA {
        const int64_t row = first + smaller(i, count - 1);
        rows[i] = starts.listed != nullptr
                      ? static_cast<Row*>(starts.listed[row])
                      : static_cast<Row*>(starts.first) + (row * starts.spacing);
      });
    };
    find(product.left, left);
    find(product.addend, addend);
    find(product.out, out);
  }
};

/// The tile of a `band` from `column` on, whose part of the right factor starts at `right`.
template <class T, int kRows, int kVectors>
EDGEWISE_INLINE void multiply_tile(const Product& product, const Band<T>& band, int64_t column,
                                   const T* right) {
  Vec<T> sums[kRows][kVectors];
  unrolled<kRows>([&](int i) EDGEWISE_LAMBDA {
    unrolled<kVectors>([&](int j) EDGEWISE_LAMBDA { sums[i][j] = Vec<T>{}; });
  });
  const int64_t end = product.depth * product.step;
  for (int64_t at = 0; at < end; at += product.step, right += product.stride) {
    Vec<T> factors[kVectors];
    unrolled<kVectors>([&](int j) EDGEWISE_LAMBDA { factors[j] = load(right + (j * kLanes<T>)); });
    unrolled<kRows>([&](int i) EDGEWISE_LAMBDA {
      const Vec<T> value = splat<T>(band.left[i][at]);
      unrolled<kVectors>([&](int j) EDGEWISE_LAMBDA { sums[i][j] += value * factors[j]; });
    });
  }
  // Only the last vector can be short.
  const int64_t last = product.columns - column - ((kVectors - 1) * kLanes<T>);
  unrolled<kRows>([&](int i) EDGEWISE_LAMBDA {
    if (i >= band.count) return;
    if (band.addend[0] != nullptr) {
      const T* addend = band.addend[i] + column;
      unrolled<kVectors>([&](int j) EDGEWISE_LAMBDA {
        sums[i][j] += load_first(addend + (j * kLanes<T>), j == kVectors - 1 ? last : kLanes<T>);
      });
    }
    T* out = band.out[i] + column;
    unrolled<kVectors>([&](int j) EDGEWISE_LAMBDA {
      store_first(out + (j * kLanes<T>), sums[i][j], j == kVectors - 1 ? last : kLanes<T>);
    });
  });
}

/// A tile of kVectors, or of fewer if the columns end sooner.
template <class T, int kVectors>
EDGEWISE_INLINE void multiply_up_to(const Product& product, const Band<T>& band, int64_t column,
                                    const T* right) {
  if constexpr (kVectors > 1) {
    if (column + ((kVectors - 1) * kLanes<T>) >= product.columns) {
      multiply_up_to<T, kVectors - 1>(product, band, column, right);
      return;
    }
  }
  if (band.count <= kShortTileRows) {
    multiply_tile<T, kShortTileRows, kVectors>(product, band, column, right);
  } else {
    multiply_tile<T, kTileRows, kVectors>(product, band, column, right);
  }
}

/// Fetches some memory in a number of equal `turns`.
class Fetcher {
 public:
  Fetcher(const Upcoming& memory, int64_t turns)
      : data_(memory.data),
        next_(memory.offset),
        end_(memory.offset + memory.bytes),
        share_(memory.bytes > 0 && turns > 0 ? ((memory.bytes - 1) / turns) + 1 : 0) {}

  EDGEWISE_INLINE void take_turn() {
    for (const int64_t end = smaller(next_ + share_, end_); next_ < end; next_ += kCacheLine) {
      cpu::prefetch(data_, next_, 1);
    }
  }

 private:
  const void* data_;
  int64_t next_;
  int64_t end_;
  int64_t share_;
};

/// A copy of `product`, so that the compiler knows that no store changes it.
template <class T>
void multiply_tiles(const Product product) {
  constexpr int64_t kColumns = kTileVectors * kLanes<T>;
  const int64_t tiles =
      ((product.rows + kTileRows - 1) / kTileRows) * ((product.columns + kColumns - 1) / kColumns);
  Fetcher fetchers[] = {
      {product.upcoming[0], tiles}, {product.upcoming[1], tiles}, {product.upcoming[2], tiles}};
  for (int64_t row = 0; row < product.rows; row += kTileRows) {
    const Band<T> band(product, row);
    const T* strip = static_cast<const T*>(product.right);
    for (int64_t column = 0, within = 0; column < product.columns; column += kColumns) {
      if (within == product.stride) {
        strip += product.depth * product.stride;
        within = 0;
      }
      unrolled<3>([&](int i) EDGEWISE_LAMBDA { fetchers[i].take_turn(); });
      multiply_up_to<T, kTileVectors>(product, band, column, strip + within);
      within += kColumns;
    }
  }
}

}  // namespace

template <>
void multiply<kIsa>(const Product& product) {
  (product.dtype == DType::kFloat64 ? multiply_tiles<double> : multiply_tiles<float>)(product);
}

}  // namespace edgewise::cpu
