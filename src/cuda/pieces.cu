#include <algorithm>

#include "cuda/columns.cuh"
#include "cuda/pieces.cuh"

namespace edgewise::cuda {
namespace {

constexpr int kWarpBits = 5;
/// Four threads read a whole 32-byte sector of int64 ids.
constexpr int kMinTeamBits = 2;
/// The edges that a slot gets from a row of average length. With fewer, slots idle on short rows;
/// with more, the teams of a warp wait longer for the one with the longest row.
constexpr int kSlotDepth = 16;
/// The edges that a slot gets from COO, where all pieces are alike.
constexpr int kCooDepth = 16;
/// Places within a piece are counted in an int, with room to look ahead.
constexpr int64_t kLargestChunk = int64_t{1} << 28;

struct FindHubs {
  Rows rows;
  int64_t chunk_size;
  int chunk_count;
  Chunk* chunks;

  __device__ void operator()() const {
    const int64_t chunk = thread_index();
    if (chunk >= chunk_count) return;
    // The last row that starts at or before the chunk.
    int64_t row = 0;
    for (int64_t after = rows.count; after - row > 1;) {
      const int64_t middle = row + (after - row) / 2;
      if (id_at(rows.offsets, middle) <= chunk * chunk_size) {
        row = middle;
      } else {
        after = middle;
      }
    }
    const Span span = span_of(rows, row);
    if (span.edges <= chunk_size) {
      chunks[chunk] = {};
      return;
    }
    const int64_t first = divide_up(span.begin, chunk_size);
    const int64_t row_end = span.begin + span.edges;
    const int64_t begin = chunk == first ? span.begin : chunk * chunk_size;
    const int64_t end = min((chunk + 1) * chunk_size, row_end);
    chunks[chunk] = {row, begin, static_cast<int>(end - begin), static_cast<int>(first),
                     static_cast<int>(divide_up(row_end, chunk_size) - first)};
  }
};

}  // namespace

Pieces cut_rows(const Launcher& launcher, const Rows& rows, int lane_bits, int64_t tiles,
                std::size_t partial_bytes) {
  Pieces pieces{};
  pieces.rows = rows;
  pieces.lane_bits = lane_bits;
  pieces.tiles = tiles;
  if (rows.offsets.data == nullptr) {
    pieces.team_bits = kWarpBits;
    pieces.chunk_size = kCooDepth << (kWarpBits - lane_bits);
    pieces.teams = divide_up<int64_t>(rows.edges, pieces.chunk_size);
    return pieces;
  }

  const int64_t slots = divide_up(rows.edges, std::max<int64_t>(rows.count, 1) * kSlotDepth);
  pieces.team_bits = std::clamp(lane_bits + Layout::bits_for(slots), kMinTeamBits, kWarpBits);
  const int64_t warps = std::max<int64_t>(kChunkWarps / tiles, kMinChunkWarps);
  const int64_t most_chunks = warps << (kWarpBits - pieces.team_bits);
  const int64_t size = std::max(int64_t{kChunkDepth} << (pieces.team_bits - lane_bits),
                                divide_up(rows.edges, most_chunks));
  // Without hubs one chunk holds all edges, so that a wrong hint would only cost time.
  const bool has_hubs = rows.edges > size && (rows.longest > size || rows.edges > kLargestChunk);
  pieces.chunk_size = static_cast<int>(has_hubs ? size : std::max(size, rows.edges));
  pieces.chunk_count = has_hubs ? static_cast<int>(divide_up(rows.edges, size)) : 0;
  pieces.teams = pieces.chunk_count + rows.count;
  if (pieces.chunk_count == 0) return pieces;

  // The partials follow the chunks, which saves a call to the allocator.
  const auto room =
      static_cast<int64_t>(divide_up(partial_bytes * pieces.chunk_count, sizeof(Chunk)));
  auto* chunks = launcher.allocate<Chunk>(pieces.chunk_count + room);
  pieces.chunks = chunks;
  pieces.partials = chunks + pieces.chunk_count;
  // Small blocks spread these few threads over all multiprocessors.
  launcher.launch({pieces.chunk_count, Pieces::kBlock},
                  FindHubs{rows, size, pieces.chunk_count, chunks});
  return pieces;
}

}  // namespace edgewise::cuda
