#pragma once

#include <cstddef>

#include "cuda/addresses.cuh"

// How edges are dealt to teams of threads, without a plan and without the host seeing the graph.
//
// A team is part of a warp: `slots` edges side by side, each with `lanes` threads for its columns.
// It works on one piece. A row of up to `chunk_size` edges is one piece. A longer row, a hub, is
// cut at the multiples of `chunk_size`, the edges before the first cut going with those after it.
// Chunk c therefore stands for at most one piece, that of the row which holds position
// c * chunk_size, and there is one team for every chunk and one for every row.
namespace edgewise::cuda {

// Tests on the CPU shrink these, so that graphs of a few edges have hubs.
#ifndef EDGEWISE_SMALL_CHUNKS
/// The fewest edges that a chunk gives each slot.
inline constexpr int kChunkDepth = 64;
/// Chunks grow rather than fill more warps than this, twice what a large GPU runs at once. That
/// also bounds the workspace.
inline constexpr int kChunkWarps = 16384;
/// The tiles share those warps, but each keeps at least this many.
inline constexpr int kMinChunkWarps = 256;
/// The chunks that one thread merges, at least, before a second round is worth its launch.
inline constexpr int kMinRadix = 32;
/// With fewer edges, a kernel is done before the host has launched the next.
inline constexpr int kManyEdges = 1 << 20;
#else
inline constexpr int kChunkDepth = 1;
inline constexpr int kChunkWarps = 12;
inline constexpr int kMinChunkWarps = 5;
inline constexpr int kMinRadix = 2;
inline constexpr int kManyEdges = 200;
#endif

/// A piece of a hub, or with no `edges` a chunk that falls in a short row.
struct alignas(16) Chunk {
  int64_t row;
  int64_t begin;
  int edges;
  /// The first of the hub's chunks, and their number.
  int first;
  int count;
};

/// One thread's view of its team's work. An idle team has no edges, and row and position 0.
struct Piece {
  int64_t team;
  int64_t row;
  int64_t begin;
  int count;
  bool active;
  bool of_hub;
  int tile;
  int lane;
  int slot;
  int slots;

  /// The offset of a slot's k-th edge from the one at `offset`, which may lie past the end.
  [[nodiscard]] __device__ int ahead(int offset, int k) const { return offset + k * slots; }
  [[nodiscard]] __device__ bool has(int offset, int k) const { return ahead(offset, k) < count; }

  /// The offsets of a slot's next edges. Past the end the last edge repeats, so that loads need
  /// no branches and overlap. The graph must have an edge.
  template <int kBatch>
  [[nodiscard]] __device__ Array<unsigned, kBatch> batch(int offset) const {
    Array<unsigned, kBatch> offsets;
#pragma unroll
    for (int k = 0; k < kBatch; ++k) offsets[k] = min(ahead(offset, k), max(count - 1, 0));
    return offsets;
  }

  [[nodiscard]] __device__ Lookup lookup(Ids ids) const { return Lookup::of(ids, begin); }
  [[nodiscard]] __device__ Lookup lookup(const Input& input) const {
    return input.at_row ? Lookup::constant(row) : lookup(input.ids);
  }
};

struct Pieces {
  /// Small, because a block holds its place until the warp with the longest row is done.
  static constexpr int kBlock = 2 * kWarp;

  Rows rows;
  int lane_bits;
  int team_bits;
  int chunk_size;
  int chunk_count;
  int64_t teams;
  int64_t tiles;
  const Chunk* chunks;
  /// Room for each chunk's share of its hub's result.
  void* partials;

  /// Every team runs once for each tile of columns, and now and then for a tile past the last.
  /// Tiles start one after another, so that each has the cache to itself.
  [[nodiscard]] Grid grid() const { return {teams << team_bits, kBlock, tiles}; }

  /// The chunks come first, being the longest pieces.
  [[nodiscard]] __device__ Piece mine() const {
    const int member = static_cast<int>(threadIdx.x) & ((1 << team_bits) - 1);
    Piece piece{};
    piece.tile = tile_index();
    piece.team = thread_index() >> team_bits;
    piece.lane = member & ((1 << lane_bits) - 1);
    piece.slot = member >> lane_bits;
    piece.slots = 1 << (team_bits - lane_bits);
    if (piece.team >= teams) return piece;

    if (rows.offsets.data == nullptr) {
      piece.begin = piece.team * chunk_size;
      piece.count = static_cast<int>(min(int64_t{chunk_size}, rows.edges - piece.begin));
      piece.active = true;
    } else if (piece.team < chunk_count) {
      const Chunk& chunk = chunks[piece.team];
      piece.row = chunk.row;
      piece.begin = chunk.begin;
      piece.count = chunk.edges;
      piece.active = piece.of_hub = chunk.edges > 0;
    } else {
      piece.row = piece.team - chunk_count;
      const Span span = span_of(rows, piece.row);
      piece.active = span.edges <= chunk_size;
      piece.count = piece.active ? static_cast<int>(span.edges) : 0;
      piece.begin = piece.count > 0 ? span.begin : 0;
    }
    return piece;
  }
};

/// Sizes the teams for `2^lane_bits` lanes and queues the search for hubs. COO edges, which have
/// no rows, are cut in equal pieces.
Pieces cut_rows(const Launcher& launcher, const Rows& rows, int lane_bits, int64_t tiles,
                std::size_t partial_bytes = 0);

}  // namespace edgewise::cuda
