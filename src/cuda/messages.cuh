#pragma once

#include <cstdint>

#include "cuda/columns.cuh"
#include "cuda/pieces.cuh"

// Reads the messages of SpMM and SDDMM, a few edges at a time.
namespace edgewise::cuda {

/// Where a run of a message starts in the rows of its operands.
struct Starts {
  int lhs;
  int rhs;
};

__device__ inline Starts starts_of(const Broadcast& broadcast, unsigned group) {
  Starts starts{};
#pragma unroll 1
  for (int dim = 0; dim < broadcast.ndim; ++dim) {
    const auto size = static_cast<unsigned>(broadcast.sizes[dim]);
    starts.lhs += static_cast<int>(group % size) * static_cast<int>(broadcast.lhs_strides[dim]);
    starts.rhs += static_cast<int>(group % size) * static_cast<int>(broadcast.rhs_strides[dim]);
    group /= size;
  }
  return starts;
}

/// The messages that have kernels of their own. An unpacked kPair can compute every message.
enum class Form : std::uint8_t {
  kCopy,
  kScaled,  ///< lhs times one number of rhs for each lane
  kPair,
};

/// One operand, as one lane sees it along a piece.
template <class T, int kBatch>
class Stream {
 public:
  /// Its rows start at `column`.
  __device__ Stream(const Input& input, const Piece& piece, int column)
      : lookup_(piece.lookup(input)), matrix_(input.data, input.width, lookup_.base, column) {}

  __device__ void seek(const Array<unsigned, kBatch>& offsets) { rows_ = lookup_(offsets); }
  __device__ const T* operator[](int k) const { return matrix_[rows_[k]]; }

  template <int N, bool kPacked>
  [[nodiscard]] __device__ Array<Pack<T, N>, kBatch> gather(
      const Columns<N, kPacked>& columns) const {
    return columns.gather(matrix_, rows_);
  }

 private:
  Lookup lookup_;
  Matrix<const T> matrix_;
  Array<unsigned, kBatch> rows_{};
};

template <class T, Form kForm, bool kPacked>
class MessageReader {
 public:
  static constexpr bool kIsPacked = kPacked;
  static constexpr int kPerLane = kPacked ? kVector<T> : kShortVector<T>;
  /// The edges whose loads are in flight together.
  static constexpr int kBatch = kForm == Form::kPair ? 2 : 4;
  static constexpr int kRegisters = kPacked && kForm != Form::kPair && sizeof(T) == 4 ? 64 : 80;
  using Values = Array<Array<Wide<T>, kPerLane>, kBatch>;

  static Layout layout(int width, int most_lanes = kWarp) {
    return {1, width, kPerLane, kPacked, most_lanes};
  }

  /// The slot must have an edge, and the lane a column.
  __device__ MessageReader(const Messages& messages, const Piece& piece,
                           const Columns<kPerLane, kPacked>& columns)
      : piece_(&piece),
        columns_(columns),
        combine_(messages.combine),
        first_(place_of(messages.broadcast, columns.first)),
        lhs_(messages.lhs, piece, first_.lhs),
        rhs_(messages.rhs, piece, first_.rhs) {
#pragma unroll
    for (int i = 1; i < kPerLane; ++i) {
      const Starts place = place_of(messages.broadcast, columns[i]);
      steps_[i] = kGeneral ? Starts{place.lhs - first_.lhs, place.rhs - first_.rhs}
                           : Starts{i * columns.step, 0};
    }
  }

  /// Calls `visit(offset, messages)` for each batch of the slot's edges.
  template <class Visit>
  __device__ void walk(Visit visit) {
    seek(piece_->slot);
#pragma unroll 1
    for (int offset = piece_->slot; offset < piece_->count;
         offset = piece_->ahead(offset, kBatch)) {
      left_ = load<kPerLane>(lhs_, &Starts::lhs);
      if (has_rhs()) right_ = load<kRhsPerLane>(rhs_, &Starts::rhs);
      // The next batch's ids travel while these features do.
      seek(piece_->ahead(offset, kBatch));
      visit(offset, combine());
    }
  }

 private:
  static constexpr bool kGeneral = kForm == Form::kPair && !kPacked;
  static constexpr int kRhsPerLane = kForm == Form::kPair ? kPerLane : 1;

  [[nodiscard]] __device__ bool has_rhs() const {
    return kGeneral ? combine_ != Combine::kCopy : kForm != Form::kCopy;
  }

  /// Where a column of the message lies in the rows of the operands.
  __device__ static Starts place_of(const Broadcast& broadcast, unsigned column) {
    Starts place{};
    if (kForm != Form::kCopy && broadcast.groups > 1) {
      const auto inner = static_cast<unsigned>(broadcast.inner);
      place = starts_of(broadcast, column / inner);
      column %= inner;
    }
    if (!kGeneral || !broadcast.lhs_scalar) place.lhs += static_cast<int>(column);
    if (!broadcast.rhs_scalar) place.rhs += static_cast<int>(column);
    return place;
  }

  __device__ void seek(int offset) {
    const auto offsets = piece_->batch<kBatch>(offset);
    lhs_.seek(offsets);
    rhs_.seek(offsets);
  }

  [[nodiscard]] __device__ Values combine() const {
    using A = Wide<T>;
    if constexpr (kForm == Form::kScaled) return apply([](A a, A b) { return a * b; });
    if constexpr (kForm == Form::kPair) {
      if (combine_ == Combine::kMul) return apply([](A a, A b) { return a * b; });
      if (combine_ == Combine::kAdd) return apply([](A a, A b) { return a + b; });
      if (combine_ == Combine::kSub) return apply([](A a, A b) { return a - b; });
      if (combine_ == Combine::kDiv) return apply([](A a, A b) { return a / b; });
    }
    return apply([](A a, A /*absent*/) { return a; });
  }

  template <int N>
  [[nodiscard]] __device__ Array<Pack<T, N>, kBatch> load(const Stream<T, kBatch>& stream,
                                                          int Starts::* side) const {
    Array<Pack<T, N>, kBatch> packs{};
#pragma unroll
    for (int k = 0; k < kBatch; ++k) {
      if constexpr (kPacked) {
        packs[k] = *reinterpret_cast<const Pack<T, N>*>(stream[k]);
      } else {
#pragma unroll
        for (int i = 0; i < N; ++i) {
          if (i == 0 || columns_.has(i)) packs[k].items[i] = stream[k][steps_[i].*side];
        }
      }
    }
    return packs;
  }

  template <class Function>
  [[nodiscard]] __device__ Values apply(Function function) const {
    Values values;
#pragma unroll
    for (int k = 0; k < kBatch; ++k) {
#pragma unroll
      for (int i = 0; i < kPerLane; ++i)
        values[k][i] = function(left_[k][i], right_[k][i % kRhsPerLane]);
    }
    return values;
  }

  const Piece* piece_;
  Columns<kPerLane, kPacked> columns_;
  Combine combine_;
  Starts first_;
  Stream<T, kBatch> lhs_;
  Stream<T, kBatch> rhs_;
  /// From the lane's first column to each of its columns, in the operands.
  Array<Starts, kPerLane> steps_{};
  Array<Pack<T, kPerLane>, kBatch> left_{};
  Array<Pack<T, kRhsPerLane>, kBatch> right_{};
};

/// Whether the runs of the operands, and the rows of the `others`, are whole aligned vectors.
template <class T>
bool can_pack(const Messages& messages, std::initializer_list<const void*> others) {
  constexpr std::size_t kBytes = sizeof(Pack<T, kVector<T>>);
  const Broadcast& broadcast = messages.broadcast;
  return broadcast.inner % kVector<T> == 0 && !broadcast.lhs_scalar &&
         are_aligned(kBytes, others) &&
         are_aligned(kBytes,
                     {messages.lhs.data, broadcast.rhs_scalar ? nullptr : messages.rhs.data});
}

/// Calls `function` with the type of the fastest reader, as a `std::type_identity`.
template <class T, class Function>
void with_reader(const Messages& messages, bool packs, const Function& function) {
  const Broadcast& broadcast = messages.broadcast;
  const bool copies = messages.combine == Combine::kCopy;
  const bool scales = messages.combine == Combine::kMul && broadcast.rhs_scalar;
  if (copies && packs) return function(std::type_identity<MessageReader<T, Form::kCopy, true>>{});
  if (copies) return function(std::type_identity<MessageReader<T, Form::kCopy, false>>{});
  if (scales && packs) return function(std::type_identity<MessageReader<T, Form::kScaled, true>>{});
  if (scales && broadcast.groups == 1)
    return function(std::type_identity<MessageReader<T, Form::kScaled, false>>{});
  if (packs && !broadcast.rhs_scalar)
    return function(std::type_identity<MessageReader<T, Form::kPair, true>>{});
  function(std::type_identity<MessageReader<T, Form::kPair, false>>{});
}

}  // namespace edgewise::cuda
