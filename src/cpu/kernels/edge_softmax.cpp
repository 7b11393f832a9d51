#include "cpu/kernels/edges.h"
#include "cpu/simd/math.h"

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

/// Folds each lane with those a multiple of `stride` away, and gives them all the result.
template <class T, int kDistance = kLanes<T> / 2, class Fold>
EDGEWISE_INLINE Vec<T> fold_lanes(Vec<T> values, int64_t stride, const Fold& fold) {
  if constexpr (kDistance > 0) {
    if (kDistance >= stride) {
      return fold_lanes<T, kDistance / 2>(fold(values, swap_lanes<T, kDistance>(values)), stride,
                                          fold);
    }
  }
  return values;
}

/// The scores are packed side by side first, so that narrow ones fill whole vectors for exp.
template <class T>
EDGEWISE_INLINE void forward(const Strip<T>& strip, Real<T>* packed) {
  using V = Vec<T>;
  int64_t stride = 1;
  while (stride < strip.count) stride *= 2;
  Real<T>* end = packed;
  strip.each([&](int64_t slot) EDGEWISE_LAMBDA {
    strip.fetch_after(kValues, slot);
    store(end, strip.get(kValues, slot));
    end += stride;
  });
  V largest = splat<T>(-kInfinity<T>);
  store(end, largest);

  const auto larger = [](V a, V b) EDGEWISE_LAMBDA { return a > b ? a : b; };
  for (Real<T>* at = packed; at < end; at += kLanes<T>) largest = larger(load(at), largest);
  largest = fold_lanes<T>(largest, stride, larger);
  V sum{};
  for (Real<T>* at = packed; at < end; at += kLanes<T>) {
    const V weight = exp_nonpositive<T>(load(at) - largest);
    store(at, weight);
    sum += weight;
  }
  const V reciprocal =
      1 / fold_lanes<T>(sum, stride, [](V a, V b) EDGEWISE_LAMBDA { return a + b; });
  strip.write([&](int64_t) EDGEWISE_LAMBDA {
    packed += stride;
    return load(packed - stride) * reciprocal;
  });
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
void run_rows(Window<3>& window, const Source& values, void* scratch, Range rows) {
  const int64_t width = values.input.width;
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const Range edges = positions(window.rows, row, values.fault);
    for (int64_t first = 0; first < width; first += kLanes<T>) {
      const Strip<T> strip{window, row, edges, first, smaller(width - first, kLanes<T>)};
      if constexpr (kBackward) {
        backward(strip);
      } else {
        forward(strip, static_cast<Real<T>*>(scratch));
      }
    }
  }
}

}  // namespace

template <>
void softmax_rows<kIsa>(const SoftmaxProblem& problem, const Source& values, const Source& grad,
                        const Source& out, void* scratch, Range rows) {
  Window<3> window(problem.rows, values, grad, out);
  with_float_type(problem.dtype, [&]<class T>(T) {
    (grad.row_bytes != 0 ? run_rows<T, true> : run_rows<T, false>)(window, values, scratch, rows);
  });
}

}  // namespace edgewise::cpu
