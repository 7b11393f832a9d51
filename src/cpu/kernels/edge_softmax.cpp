#include "cpu/kernels/edges.h"
#include "cpu/simd/math.h"

// Only the first pass over a row misses the cache. The later ones recompute rather than store.
namespace edgewise::cpu {
namespace {

enum List : std::uint8_t { kValues, kGrad, kOut };

/// One vector's worth of columns over the edges of one row.
template <class T>
struct Strip {
  Window<3>& window;
  int64_t row;
  Range edges;
  int64_t first;
  int64_t count;

  [[nodiscard]] EDGEWISE_INLINE Vec<T> get(List list, int64_t slot) const {
    return load(window.at<T>(list, slot, first));
  }

  EDGEWISE_INLINE void fetch_after(List list, int64_t slot) const {
    const T* later = window.at<T>(list, slot + kMostLookahead, first);
    prefetch(later, 1);
    prefetch(later + count - 1, 1);
  }

  template <class Body>
  EDGEWISE_INLINE void each(const Body& body) const {
    window.each(row, edges, body);
  }

  template <class Result>
  EDGEWISE_INLINE void write(const Result& result) const {
    each([&](int64_t slot) EDGEWISE_LAMBDA {
      fetch_after(kOut, slot);
      store_first(window.out<T>(kOut, slot, first), result(slot), count);
    });
  }
};

template <class T>
EDGEWISE_INLINE void forward(const Strip<T>& strip) {
  Vec<T> largest = splat<T>(-kInfinity<T>);
  strip.each([&](int64_t slot) EDGEWISE_LAMBDA {
    strip.fetch_after(kValues, slot);
    const Vec<T> score = strip.get(kValues, slot);
    largest = score > largest ? score : largest;
  });
  const auto weight = [&](int64_t slot) EDGEWISE_LAMBDA {
    return exp_nonpositive<T>(strip.get(kValues, slot) - largest);
  };
  Vec<T> sum{};
  strip.each([&](int64_t slot) EDGEWISE_LAMBDA { sum += weight(slot); });
  strip.write([&](int64_t slot) EDGEWISE_LAMBDA { return weight(slot) / sum; });
}

template <class T>
EDGEWISE_INLINE void backward(const Strip<T>& strip) {
  Vec<T> mean{};
  strip.each([&](int64_t slot) EDGEWISE_LAMBDA {
    strip.fetch_after(kValues, slot);
    strip.fetch_after(kGrad, slot);
    mean += strip.get(kValues, slot) * strip.get(kGrad, slot);
  });
  strip.write([&](int64_t slot) EDGEWISE_LAMBDA {
    return strip.get(kValues, slot) * (strip.get(kGrad, slot) - mean);
  });
}

template <class T, bool kBackward>
void run_rows(Window<3>& window, const Source& values, Range rows) {
  const int64_t width = values.input.width;
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const Range edges = positions(window.rows, row, values.fault);
    for (int64_t first = 0; first < width; first += kLanes<T>) {
      const Strip<T> strip{window, row, edges, first, smaller(width - first, kLanes<T>)};
      if constexpr (kBackward) {
        backward(strip);
      } else {
        forward(strip);
      }
    }
  }
}

}  // namespace

template <>
void softmax_rows<kIsa>(const SoftmaxProblem& problem, const Source& values, const Source& grad,
                        const Source& out, Range rows) {
  Window<3> window(problem.rows, values, grad, out);
  with_float_type(problem.dtype, [&]<class T>(T) {
    (grad.row_bytes != 0 ? run_rows<T, true> : run_rows<T, false>)(window, values, rows);
  });
}

}  // namespace edgewise::cpu
