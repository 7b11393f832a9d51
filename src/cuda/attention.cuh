#pragma once

#include <algorithm>

#include "cuda/reduce.cuh"
#include "ops/dropout.h"

// What the passes of attention share: the layout of heads, the scores, and the edges' factors.
namespace edgewise::cuda {

/// The columns of a lane in a head of a multiple of this size. All lanes of a head repeat its
/// softmax, so fewer and wider ones have less to do.
inline constexpr int kWideLane = 8;

/// The compile-time shape of an attention kernel.
template <class T, bool kPackedColumns, bool kAdditiveScore, int kColumns = kShortVector<T>>
struct Variant {
  using Type = T;
  static constexpr bool kPacked = kPackedColumns;
  static constexpr bool kAdditive = kAdditiveScore;
  static constexpr bool kIsWide = kColumns == kWideLane;
  static constexpr int kPerLane = kColumns;
  static constexpr int kKeyPerLane = kAdditive ? 1 : kPerLane;
  static constexpr bool kKeyPacked = kPacked && !kAdditive;
  static constexpr int kRegisters = kAdditive && kPacked && sizeof(T) < 8 && !kIsWide ? 80 : 128;
};

/// Whether the heads consist of whole lanes of `per_lane` columns.
inline bool fills_lanes(const AttentionInputs& in, int per_lane) {
  return in.value_size % per_lane == 0 &&
         (in.score == Score::kAdditive || in.key_size % per_lane == 0);
}

template <class V>
Layout layout_of(const Launcher& launcher, const AttentionInputs& in) {
  const int width = launcher.narrow_width(in.heads * std::max(in.key_size, in.value_size));
  const auto heads = static_cast<int>(in.heads);
  return {heads, width / heads, V::kPerLane, fills_lanes(in, V::kPerLane)};
}

/// Calls `function` with the Variant and Layout for these inputs. `like_keys` and `like_values`
/// are the other arrays that the kernels read or write in the shape of a key or a value.
///
/// Where a score is a sum, the layout depends on sizes alone, never on alignment, so that every
/// pass adds it up in the same order. A score that came out one bit above the stored largest could
/// overflow its exponential.
template <class Function>
void with_variant(const Launcher& launcher, const AttentionInputs& in,
                  std::initializer_list<const void*> like_keys,
                  std::initializer_list<const void*> like_values, const Function& function) {
  launcher.check_ids(in.csc.nodes, std::max(in.num_src, in.csc.rows.count));
  launcher.check_ids(in.csc.edge_ids, in.csc.rows.edges);
  const bool is_additive = in.score == Score::kAdditive;
  const auto call = [&](auto variant) {
    function(variant, layout_of<decltype(variant)>(launcher, in));
  };
  const auto packs = [&](int per_lane, std::size_t bytes) {
    const bool keys_pack = is_additive || (are_aligned(bytes, {in.query, in.key, in.vector}) &&
                                           are_aligned(bytes, like_keys));
    return fills_lanes(in, per_lane) && keys_pack && are_aligned(bytes, {in.value}) &&
           are_aligned(bytes, like_values);
  };
  with_float_type(in.dtype, [&](auto type) {
    using T = decltype(type);
    if constexpr (sizeof(T) < 8) {
      const bool is_packed = packs(kWideLane, alignof(Pack<T, kWideLane>));
      if (is_packed && is_additive) return call(Variant<T, true, true, kWideLane>{});
      if (is_packed) return call(Variant<T, true, false, kWideLane>{});
      if (!is_additive && fills_lanes(in, kWideLane))
        return call(Variant<T, false, false, kWideLane>{});
    }
    const bool is_packed = packs(kShortVector<T>, alignof(Pack<T, kShortVector<T>>));
    if (is_packed && is_additive) return call(Variant<T, true, true>{});
    if (is_packed) return call(Variant<T, true, false>{});
    if (is_additive) return call(Variant<T, false, true>{});
    call(Variant<T, false, false>{});
  });
}

/// A thread's head, and the part of it that the thread writes.
struct Head {
  /// Past the last head for a spare lane.
  int group;
  /// Where it reads: a spare lane repeats the last head.
  int index;
  int part;
  /// Whether it is the one thread of its slot that writes the head's single numbers.
  bool leads;

  __device__ Head(const Layout& layout, const Piece& piece, int parts)
      : group(layout.group(piece.tile / parts, piece.lane)),
        index(min(group, layout.groups - 1)),
        part(piece.tile % parts),
        leads(group == index && part == 0 && (piece.lane & (layout.group_lanes() - 1)) == 0) {}
};

/// One head of an array of the shape (nodes, heads, size), from node `first` on.
template <class T, class Void>
__device__ Matrix<T> head_of(Void* array, int64_t heads, int64_t size, int head,
                             int64_t first = 0) {
  return {array, heads * size, first, head * size};
}

/// One head of one node in such an array.
template <class T, class Void>
__device__ T* head_at(Void* array, int64_t heads, int64_t size, int head, int64_t node) {
  return head_of<T>(array, heads, size, head, node)[0];
}

/// The scores of a batch of edges. They are symmetric in key and query, so `own` is whichever
/// belongs to the row, and `far` the other.
template <class V, int kBatch>
class Scorer {
 public:
  using T = V::Type;
  using A = Wide<T>;
  static constexpr int N = V::kKeyPerLane;

  __device__ Scorer(const AttentionInputs& in, const void* own, const void* far, int64_t row,
                    int head)
      : in_(&in),
        own_row_(head_at<const T>(own, in.heads, in.key_size, head, row)),
        far_rows_(head_of<const T>(far, in.heads, in.key_size, head)),
        head_(head),
        factor_(static_cast<A>(in.factor)) {}

  /// Loads one part of the head. Every lane gets the single number of an additive score.
  __device__ void load(const Layout& layout, const Piece& piece, int part,
                       const Array<unsigned, kBatch>& nodes) {
    const auto size = static_cast<int>(in_->key_size);
    const auto columns = V::kAdditive ? Columns<N, V::kKeyPacked>{0, 1, 1}
                                      : layout.columns<N, V::kKeyPacked>(part, piece.lane, size);
    far_ = columns.gather(far_rows_, nodes);
    own_ = columns.load(own_row_);
    if (has_vector())
      vector_ = columns.load(static_cast<const T*>(in_->vector) + int64_t{head_} * size);
  }

  /// Adds the loaded part to this lane's share of the scores.
  __device__ void add(Array<A, kBatch>& scores) const {
    if (has_vector()) {
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
#pragma unroll
        for (int i = 0; i < N; ++i) scores[k] = fma(vector_[i], activation(k, i), scores[k]);
      }
    } else if constexpr (!V::kAdditive) {
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
#pragma unroll
        for (int i = 0; i < N; ++i) scores[k] = fma(own_[i], far_[k][i], scores[k]);
      }
    }
  }

  /// Turns the lanes' shares into the scores.
  __device__ void finish(const Layout& layout, Array<A, kBatch>& scores) const {
    if constexpr (!V::kAdditive) sum_over_lanes(scores, layout.group_lanes());
#pragma unroll
    for (int k = 0; k < kBatch; ++k) {
      scores[k] = V::kAdditive ? activation(k, 0)
                               : rounded_product(scores[k], has_vector() ? A{1} : factor_);
    }
  }

  /// leaky(key + query), which is also the derivative of a GATv2 score by the vector.
  [[nodiscard]] __device__ A activation(int k, int i) const {
    const A sum = own_[i] + far_[k][i];
    return sum > 0 ? sum : rounded_product(sum, factor_);
  }

  /// The derivative of score k by the row's own element i.
  [[nodiscard]] __device__ A slope(int k, int i) const {
    const A leak = own_[i] + far_[k][i] > 0 ? 1 : factor_;
    if constexpr (V::kAdditive) return leak;
    return has_vector() ? vector_[i] * leak : factor_ * far_[k][i];
  }

  [[nodiscard]] __device__ bool has_vector() const {
    return !V::kAdditive && in_->score == Score::kGatV2;
  }

 private:
  const AttentionInputs* in_;
  const T* own_row_;
  Matrix<const T> far_rows_;
  int head_;
  A factor_;
  Pack<T, N> own_{};
  Pack<T, N> vector_{};
  Array<Pack<T, N>, kBatch> far_{};
};

/// The ids of a batch of edges.
template <int kBatch>
struct Edges {
  int64_t base = 0;
  Array<unsigned, kBatch> rest{};

  __device__ int64_t operator[](int k) const { return base + rest[k]; }
};

/// What turns the softmax of a batch of edges into their weights.
template <class T, int kBatch>
struct Factors {
  using A = Wide<T>;

  Array<A, kBatch> dropout;
  Array<A, kBatch> edge_weight;

  __device__ Factors(const AttentionInputs& in, const Edges<kBatch>& edges, int head) {
#pragma unroll
    for (int k = 0; k < kBatch; ++k) dropout[k] = edge_weight[k] = 1;
    if (in.edge_weight != nullptr) {
#pragma unroll
      for (int k = 0; k < kBatch; ++k) edge_weight[k] = read<T>(in.edge_weight, edges[k]);
    }
    if (in.seed != nullptr) {
      const auto seed = static_cast<std::uint64_t>(*in.seed);
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
        const auto bits = dropout_bits<std::uint32_t>(seed, edges[k], head);
        dropout[k] = bits < in.drop_threshold ? 0 : static_cast<A>(in.keep_scale);
      }
    }
  }

  __device__ A operator[](int k) const { return dropout[k] * edge_weight[k]; }
};

/// The far ends and the ids of the edges of a piece.
template <int kBatch>
class Walker {
 public:
  /// Edge ids cost a load, so they are only read if the inputs, or `by_edge`, are indexed by them.
  __device__ Walker(const AttentionInputs& in, const Neighbours& neighbours, const Piece& piece,
                    const void* by_edge)
      : piece_(&piece),
        nodes_(piece.lookup(neighbours.nodes)),
        edges_(piece.lookup(in.seed != nullptr || in.edge_weight != nullptr || by_edge != nullptr
                                ? neighbours.edge_ids
                                : Ids{})) {}

  /// Calls `visit(offset, nodes, edges)` for each batch. It may shuffle: all threads of the warp
  /// stay until the longest piece is done.
  template <class Visit>
  __device__ void walk(Visit visit) const {
    if (!any_in_warp(piece_->count > 0)) return;
    int offset = piece_->slot;
    auto nodes = nodes_(piece_->batch<kBatch>(offset));
#pragma unroll 1
    while (any_in_warp(offset < piece_->count)) {
      const int next_offset = piece_->ahead(offset, kBatch);
      const auto next_nodes = nodes_(piece_->batch<kBatch>(next_offset));
      visit(offset, nodes, Edges<kBatch>{edges_.base, edges_(piece_->batch<kBatch>(offset))});
      offset = next_offset;
      nodes = next_nodes;
    }
  }

 private:
  const Piece* piece_;
  Lookup nodes_;
  Lookup edges_;
};

/// The softmax of one destination and head, as the forward pass keeps it.
template <class A>
struct Stats {
  A largest;
  A reciprocal;

  /// `largest` points into the stats.
  __device__ static Stats load(const A* largest, int64_t heads) {
    return {largest[0], largest[heads]};
  }

  __device__ void store(void* stats, int64_t heads, int64_t node, int head) const {
    A* at = static_cast<A*>(stats) + node * 2 * heads + head;
    at[0] = largest;
    at[heads] = reciprocal;
  }

  [[nodiscard]] __device__ A softmax(A score) const { return exp(score - largest) * reciprocal; }
};

}  // namespace edgewise::cuda
