#include "cpu/kernels/stretch.h"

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
    return load_few(window.at<T>(list, slot, first), count);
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

/// The scores are packed side by side first, so that narrow ones fill whole vectors for exp.
template <class T>
EDGEWISE_INLINE void forward(const Strip<T>& strip, Real<T>* packed) {
  using V = Vec<T>;
  const int64_t stride = stride_for(strip.count);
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
  largest = fold<T>(largest, stride, larger);
  V sum{};
  for (Real<T>* at = packed; at < end;) {
    const Real<T>* stop = at + smaller(end - at, kTermsInPart * kLanes<T>);
    V part{};
    for (; at < stop; at += kLanes<T>) {
      const V weight = exp_nonpositive<T>(load(at) - largest);
      store(at, weight);
      part += weight;
    }
    sum += part;
  }
  const V reciprocal = 1 / sum_over_edges<T>(sum, stride);
  strip.write([&](int64_t) EDGEWISE_LAMBDA {
    packed += stride;
    return load(packed - stride) * reciprocal;
  });
}

template <class T>
EDGEWISE_INLINE void backward(const Strip<T>& strip) {
  Vec<T> mean{};
  for (int64_t begin = strip.edges.begin; begin < strip.edges.end; begin += kTermsInPart) {
    const Range edges{begin, smaller(begin + kTermsInPart, strip.edges.end)};
    Vec<T> part{};
    strip.window.each(strip.row, edges, [&](int64_t slot) EDGEWISE_LAMBDA {
      strip.fetch_after(kValues, slot);
      strip.fetch_after(kGrad, slot);
      part += strip.get(kValues, slot) * strip.get(kGrad, slot);
    });
    mean += part;
  }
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

/// One number for each edge, read and written by position.
template <class T>
struct Column {
  Input input;
  Fault fault;

  explicit Column(const Source& source) : input(source.input), fault(source.fault) {}

  [[nodiscard]] EDGEWISE_INLINE T* at(int64_t position) const {
    return static_cast<T*>(const_cast<void*>(input.data)) +
           checked(id_at(input.ids, position), input.rows, fault);
  }

  /// `at`, in a pass that meets these edges for the first time.
  [[nodiscard]] EDGEWISE_INLINE T* first_at(int64_t position) const {
    prefetch_line(at(smaller(position + (2 * kMostLookahead), input.rows - 1)));
    return at(position);
  }
};

/// A row of single scores is too short for vectors. So many rows share each pass through exp.
template <class T>
void forward_singly(const Rows rows, Column<T> scores, Column<T> out, Real<T>* packed,
                    Range range) {
  for (int64_t first = range.begin, last = first; first < range.end; first = last) {
    Real<T>* end = packed;
    for (; last < range.end && end - packed < kSoftmaxBatch; ++last) {
      const Range edges = positions(rows, last, out.fault);
      Real<T>* at = end;
      Real<T> largest = -kInfinity<T>;
      for (int64_t position = edges.begin; position < edges.end; ++position, ++end) {
        *end = load_one(scores.first_at(position));
        largest = *end > largest ? *end : largest;
      }
      for (; at < end; ++at) *at -= largest;
    }
    store(end, Vec<T>{});
    for (Real<T>* at = packed; at < end; at += kLanes<T>) store(at, exp_nonpositive<T>(load(at)));
    const Real<T>* weight = packed;
    for (int64_t row = first; row < last; ++row) {
      const Range edges = positions(rows, row, out.fault);
      double sum = 0;
      for (int64_t i = 0; i < edges.end - edges.begin; ++i) sum += weight[i];
      const Real<T> reciprocal = 1 / static_cast<Real<T>>(sum);
      for (int64_t position = edges.begin; position < edges.end; ++position) {
        store_first(out.first_at(position), splat<T>(*weight++ * reciprocal), 1);
      }
    }
  }
}

template <class T>
void backward_singly(const Rows rows, Column<T> softmax, Column<T> grad, Column<T> out,
                     Range range) {
  for (int64_t row = range.begin; row < range.end; ++row) {
    const Range edges = positions(rows, row, out.fault);
    double sum = 0;
    for (int64_t at = edges.begin; at < edges.end; ++at) {
      sum += load_one(softmax.first_at(at)) * load_one(grad.first_at(at));
    }
    const auto mean = static_cast<Real<T>>(sum);
    for (int64_t at = edges.begin; at < edges.end; ++at) {
      const Real<T> result = load_one(softmax.at(at)) * (load_one(grad.at(at)) - mean);
      store_first(out.first_at(at), splat<T>(result), 1);
    }
  }
}

}  // namespace

template <>
void softmax_rows<kIsa>(const SoftmaxProblem& problem, const Source& values, const Source& grad,
                        const Source& out, void* scratch, Range rows) {
  Window<3> window(problem.rows, values, grad, out);
  with_float_type(problem.dtype, [&]<class T>(T) {
    const bool is_backward = grad.row_bytes != 0;
    if (values.input.width != 1) {
      (is_backward ? run_rows<T, true> : run_rows<T, false>)(window, values, scratch, rows);
    } else if (is_backward) {
      backward_singly(problem.rows, Column<T>(values), Column<T>(grad), Column<T>(out), rows);
    } else {
      forward_singly(problem.rows, Column<T>(values), Column<T>(out),
                     static_cast<Real<T>*>(scratch), rows);
    }
  });
}

}  // namespace edgewise::cpu
