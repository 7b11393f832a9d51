#include "cpu/kernels/reader.h"
#include "cpu/simd/math.h"

// Only the first pass over a row misses the cache. The later ones recompute rather than store.
namespace edgewise::cpu {
namespace {

/// One vector's worth of columns over the edges of one row.
template <class T>
struct Strip {
  Reader<T> values;
  Reader<T> grad;
  T* out;
  Range edges;
  int64_t first;
  int64_t count;

  [[nodiscard]] EDGEWISE_INLINE Vec<T> get(const Reader<T>& reader, int64_t position) const {
    return load(reader[read(reader.source.input.ids, position)] + first);
  }

  EDGEWISE_INLINE void prefetch_after(int64_t position) const {
    const Input& input = values.source.input;
    if (!values.source.prefetch) return;
    const int64_t ahead = smaller(position + lookahead(kCacheLine), input.rows - 1);
    values.prefetch(ahead, first, count);
    grad.prefetch(ahead, first, count);
    prefetch_row(out, read(input.ids, ahead), input.width, first, count);
  }

  template <class Result>
  EDGEWISE_INLINE void write(const Result& result) const {
    const Input& input = values.source.input;
    for (int64_t position = edges.begin; position < edges.end; ++position) {
      const int64_t edge = checked(read(input.ids, position), input.rows, values.source.fault);
      store_first(out + (edge * input.width) + first, result(position), count);
    }
  }
};

template <class T>
EDGEWISE_INLINE void forward(const Strip<T>& strip) {
  Vec<T> largest = splat<T>(-kInfinity<T>);
  for (int64_t position = strip.edges.begin; position < strip.edges.end; ++position) {
    strip.prefetch_after(position);
    const Vec<T> score = strip.get(strip.values, position);
    largest = score > largest ? score : largest;
  }
  const auto weight = [&](int64_t position) EDGEWISE_LAMBDA {
    return exp_nonpositive<T>(strip.get(strip.values, position) - largest);
  };
  Vec<T> sum{};
  for (int64_t position = strip.edges.begin; position < strip.edges.end; ++position) {
    sum += weight(position);
  }
  strip.write([&](int64_t position) EDGEWISE_LAMBDA { return weight(position) / sum; });
}

template <class T>
EDGEWISE_INLINE void backward(const Strip<T>& strip) {
  Vec<T> mean{};
  for (int64_t position = strip.edges.begin; position < strip.edges.end; ++position) {
    strip.prefetch_after(position);
    mean += strip.get(strip.values, position) * strip.get(strip.grad, position);
  }
  strip.write([&](int64_t position) EDGEWISE_LAMBDA {
    return strip.get(strip.values, position) * (strip.get(strip.grad, position) - mean);
  });
}

template <class T, bool kBackward>
void run_rows(const SoftmaxProblem& problem, const Source& values, const Source& grad, Range rows) {
  Strip<T> strip{{values}, {grad}, static_cast<T*>(problem.out), {}, 0, 0};
  const int64_t width = values.input.width;
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    strip.edges = positions(problem.rows, row, values.fault);
    for (strip.first = 0; strip.first < width; strip.first += kLanes<T>) {
      strip.count = smaller(width - strip.first, kLanes<T>);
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
                        Range rows) {
  with_float_type(problem.dtype, [&]<class T>(T) {
    (grad.input.width != 0 ? run_rows<T, true> : run_rows<T, false>)(problem, values, grad, rows);
  });
}

}  // namespace edgewise::cpu
