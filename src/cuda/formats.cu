#include <algorithm>
#include <utility>

#include "cuda/formats.h"
#include "cuda/scan.cuh"
#include "cuda/warp.cuh"
#include "ops/bisect.h"

// Edges are grouped by a stable radix sort over only as many bytes as the number of rows has.
// A block is one warp, which takes a tile of edges 32 at a time and so keeps their order.
namespace edgewise::cuda {
namespace {

constexpr int kDigitBits = 8;
constexpr unsigned kDigits = 1U << kDigitBits;
#ifndef EDGEWISE_SMALL_CHUNKS
constexpr int64_t kTile = 1024;
#else
constexpr int64_t kTile = 96;
#endif

/// The rows of the edges in their present order, as 32 bits of each id.
struct Digits {
  Ids rows;
  int64_t edges;
  int shift;

  [[nodiscard]] __device__ unsigned row(int64_t place) const {
    return static_cast<unsigned>(id_at(rows, place));
  }
  [[nodiscard]] __device__ unsigned of(unsigned row) const { return (row >> shift) % kDigits; }
};

/// Where a digit's entry for this block's tile is, in a table that goes digit by digit.
__device__ int64_t entry_of(unsigned digit) { return (int64_t{digit} * gridDim.x) + blockIdx.x; }

struct CountDigits {
  Digits digits;
  int64_t* counts;

  __device__ void operator()() const {
    __shared__ unsigned found[kDigits];
    for (unsigned digit = threadIdx.x; digit < kDigits; digit += kWarp) found[digit] = 0;
    __syncthreads();
    const int64_t begin = blockIdx.x * kTile;
    const int64_t end = min(begin + kTile, digits.edges);
    for (int64_t place = begin + threadIdx.x; place < end; place += kWarp) {
      atomicAdd(&found[digits.of(digits.row(place))], 1U);
    }
    __syncthreads();
    for (unsigned digit = threadIdx.x; digit < kDigits; digit += kWarp) {
      counts[entry_of(digit)] = found[digit];
    }
  }
};

struct MoveByDigit {
  Digits digits;
  Ids order;
  /// The sums of the counts, each with its own.
  const int64_t* ends;
  IdsOut new_rows;
  IdsOut new_order;

  __device__ void operator()() const {
    __shared__ int64_t next[kDigits];
    for (unsigned digit = threadIdx.x; digit < kDigits; digit += kWarp) {
      next[digit] = entry_of(digit) == 0 ? 0 : ends[entry_of(digit) - 1];
    }
    __syncthreads();
    const int64_t begin = blockIdx.x * kTile;
    const int64_t end = min(begin + kTile, digits.edges);
    for (int64_t first = begin; first < end; first += kWarp) {
      const int64_t place = first + threadIdx.x;
      const bool has_edge = place < end;
      const unsigned row = has_edge ? digits.row(place) : 0;
      const unsigned digit = digits.of(row);
      const unsigned alike = __match_any_sync(kWholeWarp, has_edge ? digit : kDigits);
      const int earlier = count_before(alike);
      const int64_t target = next[digit] + earlier;
      __syncthreads();
      if (has_edge) {
        if (earlier == 0) next[digit] += __popc(alike);
        set_id(new_rows, target, row);
        set_id(new_order, target, id_at(order, place));
      }
      __syncthreads();
    }
  }
};

struct WriteRows {
  Digits sorted;
  Ids order;
  Ids far_ends;
  int64_t rows;
  IdsOut offsets;
  IdsOut nodes;

  __device__ void operator()() const {
    const int64_t i = thread_index();
    if (i < sorted.edges) set_id(nodes, i, id_at(far_ends, id_at(order, i)));
    if (i > rows) return;
    const auto is_before = [&](int64_t place) {
      const int64_t row = sorted.row(place);
      return row < i;
    };
    set_id(offsets, i, i == rows ? sorted.edges : first_not(0, sorted.edges, is_before));
  }
};

struct WriteEnds {
  Neighbours graph;
  IdsOut near_ends;
  IdsOut far_ends;

  __device__ void operator()() const {
    const int64_t position = thread_index();
    if (position >= graph.rows.edges) return;
    const int64_t edge = id_at(graph.edge_ids, position);
    if (edge < 0 || edge >= graph.rows.edges) return;
    set_id(near_ends, edge, first_not(0, graph.rows.count, [&](int64_t row) {
             return id_at(graph.rows.offsets, row + 1) <= position;
           }));
    set_id(far_ends, edge, id_at(graph.nodes, position));
  }
};

}  // namespace

void compress(const Context& context, const Adjacency& coo, const Adjacency& out) {
  const Launcher launcher("compress", context);
  const bool by_source = out.format == Format::kCsr;
  const int64_t rows = by_source ? out.num_src : out.num_dst;
  const int64_t edges = coo.num_edges();
  Digits digits{ids_in(by_source ? coo.first : coo.second), edges, 0};
  launcher.check_ids(digits.rows, rows);
  int passes = 1;
  for (int64_t told_apart = kDigits; told_apart < rows; told_apart *= kDigits) ++passes;
  const int64_t tiles = divide_up(edges, kTile);
  auto* counts = launcher.allocate<int64_t>(tiles * kDigits);
  auto* spare_rows = launcher.allocate<unsigned>(edges * std::min(passes, 2));

  // The order goes back and forth between two outputs, and ends among the edge ids.
  IdsOut written = ids_out(out.edge_ids.value_or(View{}));
  IdsOut spare = ids_out(out.second);
  if (passes % 2 == 1) std::swap(written, spare);
  Ids order{};
  for (int pass = 0; pass < passes; ++pass) {
    std::swap(written, spare);
    const IdsOut new_rows{spare_rows + (pass % 2 * edges), false};
    launcher.launch({tiles * kWarp, kWarp}, CountDigits{digits, counts});
    add_up(launcher, counts, tiles * kDigits);
    launcher.launch({tiles * kWarp, kWarp}, MoveByDigit{digits, order, counts, new_rows, written});
    digits = {{new_rows.data, false}, edges, digits.shift + kDigitBits};
    order = {written.data, written.wide};
  }
  launcher.launch({std::max(edges, rows + 1)},
                  WriteRows{digits, order, ids_in(by_source ? coo.second : coo.first), rows,
                            ids_out(out.first), ids_out(out.second)});
}

void expand(const Context& context, const Adjacency& compressed, const Adjacency& coo) {
  const bool by_source = compressed.format == Format::kCsr;
  const Neighbours graph{
      {ids_in(compressed.first), compressed.first.rows() - 1, compressed.num_edges()},
      ids_in(compressed.second),
      compressed.edge_ids ? ids_in(*compressed.edge_ids) : Ids{}};
  Launcher("expand", context)
      .launch({graph.rows.edges}, WriteEnds{graph, ids_out(by_source ? coo.first : coo.second),
                                            ids_out(by_source ? coo.second : coo.first)});
}

}  // namespace edgewise::cuda
