#pragma once

#include <algorithm>
#include <cmath>

#include "cuda/columns.cuh"
#include "cuda/pieces.cuh"
#include "cuda/warp.cuh"

// Brings together what the slots and chunks of a row have found, in a fixed order and without
// atomics, so that results are the same on every run.
//
// An Output describes the reduction. Its `Partial` is the state of one column, which starts empty
// and can `merge` another. Its `finish(row, group, columns, partials)` writes a complete row.
namespace edgewise::cuda {

/// Afterwards every slot of the team holds the result.
template <class Partial, int N>
__device__ void merge_slots(const Pieces& pieces, Array<Partial, N>& partials) {
#pragma unroll 1
  for (int distance = 1 << pieces.lane_bits; distance < 1 << pieces.team_bits; distance *= 2) {
#pragma unroll
    for (int i = 0; i < N; ++i) partials[i].merge(exchange(partials[i], distance));
  }
}

/// Where a chunk keeps the partials of one run.
template <class Partial>
__device__ Partial* partials_of(const Pieces& pieces, const Layout& layout, int64_t chunk,
                                int group) {
  return static_cast<Partial*>(pieces.partials) + (chunk * layout.groups + group) * layout.size;
}

/// A row, with its number of edges.
struct Row {
  int64_t index;
  int64_t edges;
};

/// Merges the slots, then finishes a whole row or leaves a hub's share for `merge_hubs`.
template <class Output, int N, bool kPacked>
__device__ void deliver(const Pieces& pieces, const Piece& piece, const Layout& layout, int group,
                        const Columns<N, kPacked>& columns,
                        Array<typename Output::Partial, N>& partials, const Output& output) {
  merge_slots(pieces, partials);
  if (!piece.active || piece.slot != 0 || group >= layout.groups || !columns.has(0)) return;
  if (!piece.of_hub) return output.finish(Row{piece.row, piece.count}, group, columns, partials);
  auto* shares = partials_of<typename Output::Partial>(pieces, layout, piece.team, group);
#pragma unroll
  for (int i = 0; i < N; ++i) {
    if (columns.has(i)) shares[columns[i]] = partials[i];
  }
}

/// A thread merges one column of up to `radix` chunks that lie `stride` apart. The first round
/// finishes hubs of up to `radix` chunks. It shrinks the others for a second, of stride `radix`.
template <class Output>
struct MergeHubs {
  Pieces pieces;
  Layout layout;
  Output output;
  int radix;
  int stride;

  __device__ void operator()() const {
    using Partial = Output::Partial;
    const int width = layout.groups * layout.size;
    const int64_t chunk = thread_index() / width * stride;
    if (chunk >= pieces.chunk_count) return;
    const Chunk hub = pieces.chunks[chunk];
    const int place = static_cast<int>(chunk) - hub.first;
    const bool second = stride > 1;
    if (second ? hub.count <= radix || place >= radix : hub.count == 0 || place % radix != 0)
      return;

    const int start = second ? 0 : place;
    const int count = min(radix, divide_up(hub.count - start, stride));
    const auto column = static_cast<int>(thread_index() % width);
    Partial* shares = partials_of<Partial>(pieces, layout, hub.first + start, 0) + column;
    Array<Partial, 1> total{};
#pragma unroll 4
    for (int k = 0; k < count; ++k) total[0].merge(shares[int64_t{k} * stride * width]);
    if (!second && hub.count > radix) {
      *shares = total[0];
      return;
    }
    const Row row{hub.row, span_of(pieces.rows, hub.row).edges};
    output.finish(row, column / layout.size,
                  Columns<1, false>{column % layout.size, 1, layout.size}, total);
  }
};

/// Cuts rows for a reduction to `Output`.
template <class Output>
Pieces cut_rows_for(const Launcher& launcher, const Rows& rows, const Layout& layout) {
  return cut_rows(launcher, rows, layout.lane_bits, int64_t{layout.group_tiles()} * layout.parts,
                  sizeof(typename Output::Partial) * layout.groups * layout.size);
}

template <class Output>
void merge_hubs(const Launcher& launcher, const Pieces& pieces, const Layout& layout,
                const Output& output) {
  const int radix = std::max(kMinRadix, static_cast<int>(std::ceil(std::sqrt(pieces.chunk_count))));
  const auto round = [&](int stride) {
    launcher.launch({int64_t{divide_up(pieces.chunk_count, stride)} * layout.groups * layout.size},
                    MergeHubs<Output>{pieces, layout, output, radix, stride});
  };
  round(1);
  if (pieces.chunk_count > radix) round(radix);
}

}  // namespace edgewise::cuda
