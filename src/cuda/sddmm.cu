#include "cuda/messages.cuh"
#include "cuda/warp.cuh"
#include "ops/operands.h"

namespace edgewise::cuda {
namespace {

/// Every combination but kDot.
template <class T, class Reader>
struct Elementwise {
  static constexpr int kRegisters = Reader::kRegisters;

  Pieces pieces;
  Layout layout;
  SddmmProblem problem;

  __device__ void operator()() const {
    constexpr int kBatch = Reader::kBatch;
    const Piece piece = pieces.mine();
    const auto columns =
        layout.columns<Reader::kPerLane, Reader::kIsPacked>(piece.tile, piece.lane, layout.size);
    if (piece.slot >= piece.count || !columns.has(0)) return;
    Reader reader(problem.messages, piece, columns);
    const Lookup edge_ids = piece.lookup(problem.edge_ids);
    const Matrix<T> out(problem.out, layout.size, edge_ids.base);
    auto edges = edge_ids(piece.batch<kBatch>(piece.slot));
    reader.walk([&](int offset, const auto& values) {
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
        if (piece.has(offset, k)) columns.store(out[edges[k]], values[k]);
      }
      edges = edge_ids(piece.batch<kBatch>(piece.ahead(offset, kBatch)));
    });
  }
};

/// With `kAtRow` the rhs belongs to the row, so one load of it serves a whole batch.
template <class T, bool kPacked, bool kAtRow>
struct Dot {
  static constexpr int kPerLane = kPacked ? kVector<T> : kShortVector<T>;
  static constexpr int kBatch = kAtRow ? 4 : 2;
  static constexpr int kRhsBatch = kAtRow ? 1 : kBatch;
  static constexpr int kRegisters = 80;
  /// Half a warp still reads whole cache lines, and shares each shuffle with the other half.
  static constexpr int kMaxLanes = kWarp / 2;

  Pieces pieces;
  Layout layout;
  SddmmProblem problem;

  __device__ void operator()() const {
    const Piece piece = pieces.mine();
    const int group = layout.group(piece.tile, piece.lane);
    const int size = group < layout.groups ? layout.size : 0;
    const bool writes = group < layout.groups && (piece.lane & (layout.group_lanes() - 1)) == 0;
    const Starts starts = starts_of(problem.messages.broadcast, group);
    Stream<T, kBatch> lhs(problem.messages.lhs, piece, starts.lhs);
    Stream<T, kRhsBatch> rhs(problem.messages.rhs, piece, starts.rhs);
    const Lookup edge_ids = piece.lookup(problem.edge_ids);
    const Matrix<T> out(problem.out, layout.groups, edge_ids.base, group);

#pragma unroll 1
    for (int offset = piece.slot; any_in_warp(offset < piece.count);
         offset = piece.ahead(offset, kBatch)) {
      const auto offsets = piece.batch<kBatch>(offset);
      lhs.seek(offsets);
      if constexpr (!kAtRow) rhs.seek(offsets);
      const auto edges = edge_ids(offsets);
      Array<Wide<T>, kBatch> sums{};
#pragma unroll 1
      for (int part = 0; part < layout.parts; ++part) {
        const auto columns = layout.columns<kPerLane, kPacked>(part, piece.lane, size);
        if (!columns.has(0) || offset >= piece.count) break;
        const auto a = lhs.gather(columns);
        const auto b = rhs.gather(columns);
#pragma unroll
        for (int k = 0; k < kBatch; ++k) {
#pragma unroll
          for (int i = 0; i < kPerLane; ++i) sums[k] += a[k][i] * b[k % kRhsBatch][i];
        }
      }
      sum_over_lanes(sums, layout.group_lanes());
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
        if (writes && piece.has(offset, k)) *out[edges[k]] = narrow<T>(sums[k]);
      }
    }
  }
};

template <class Kernel>
void launch_dot(const Launcher& launcher, const SddmmProblem& problem, bool packs) {
  const Messages& messages = problem.messages;
  const int size = launcher.narrow_width(messages.broadcast.inner);
  const int groups = launcher.narrow_width(messages.broadcast.groups);
  static_cast<void>(launcher.narrow_width(std::max(messages.lhs.width, messages.rhs.width)));
  const Layout layout(groups, size, Kernel::kPerLane, packs, Kernel::kMaxLanes);
  const Pieces pieces = cut_rows(launcher, problem.rows, layout.lane_bits, layout.group_tiles());
  launcher.launch(pieces.grid(), Kernel{pieces, layout, problem});
}

template <class T>
void dot(const Launcher& launcher, SddmmProblem problem) {
  Messages& messages = problem.messages;
  if (messages.lhs.at_row) swap_operands(messages);
  if (!can_pack<T>(messages, {})) return launch_dot<Dot<T, false, false>>(launcher, problem, false);
  if (messages.rhs.at_row) return launch_dot<Dot<T, true, true>>(launcher, problem, true);
  launch_dot<Dot<T, true, false>>(launcher, problem, true);
}

template <class T>
void elementwise(const Launcher& launcher, SddmmProblem problem) {
  put_factor_last(problem.messages);
  const Broadcast& broadcast = problem.messages.broadcast;
  with_reader<T>(problem.messages, can_pack<T>(problem.messages, {problem.out}), [&](auto reader) {
    using Reader = decltype(reader)::type;
    const Layout layout = Reader::layout(launcher.narrow_width(broadcast.groups * broadcast.inner));
    const Pieces pieces = cut_rows(launcher, problem.rows, layout.lane_bits, layout.parts);
    launcher.launch(pieces.grid(), Elementwise<T, Reader>{pieces, layout, problem});
  });
}

}  // namespace

void run(const Context& context, const SddmmProblem& problem) {
  const Launcher launcher("sddmm", context);
  launcher.check_ids(problem.messages);
  launcher.check_ids(problem.edge_ids, problem.rows.edges);
  with_float_type(problem.messages.dtype, [&](auto type) {
    using T = decltype(type);
    if (problem.messages.combine != Combine::kDot) return elementwise<T>(launcher, problem);
    dot<T>(launcher, problem);
  });
}

}  // namespace edgewise::cuda
