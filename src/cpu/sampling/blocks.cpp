// Numbering takes one thread for each node type, and about half as long as all the picking. So it
// follows close behind the picks, which the other threads make meanwhile.
#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "cpu/sampling/sampling.h"

namespace edgewise::cpu {
namespace {

// About 20 microseconds, of which little goes to waiting for the first lines to arrive.
constexpr int64_t kPicksInPiece = 1 << 12;
// With more, or with weights, the call could take so long that it must notice an interrupt.
constexpr int64_t kMostPicks = 1 << 24;

/// Some seeds of one relation.
struct Piece {
  const PickProblem* problem;
  Range seeds;
};

/// Pieces that any thread may pick, in order.
class Pieces {
 public:
  explicit Pieces(std::span<const Piece> pieces) : pieces_(pieces), is_done_(pieces.size()) {}

  /// Picks the first piece that no thread has taken. False if there is none.
  bool pick_next() {
    if (next_.load(std::memory_order_relaxed) >= pieces_.size()) return false;
    const std::size_t index = next_++;
    if (index >= pieces_.size()) return false;
    try {
      pick_some(*pieces_[index].problem, pieces_[index].seeds);
    } catch (...) {
      has_failed_ = true;
      throw;
    }
    is_done_[index].store(true, std::memory_order_release);
    return true;
  }

  /// Helps until a piece is done. False if it never will be, since another thread has thrown.
  bool await(std::size_t index) {
    while (!is_done_[index].load(std::memory_order_acquire)) {
      if (has_failed_) return false;
      if (!pick_next()) std::this_thread::yield();
    }
    return true;
  }

 private:
  std::span<const Piece> pieces_;
  std::vector<std::atomic<bool>> is_done_;
  std::atomic<std::size_t> next_;
  std::atomic<bool> has_failed_;
};

/// The far ends of a piece, which their numbers replace.
IdsToLabel far_ends_of(const Piece& piece) {
  const PickProblem& problem = *piece.problem;
  const int64_t begin = id_at(problem.slots.offsets, piece.seeds.begin);
  const bool wide = problem.nodes.wide;
  void* first = static_cast<char*>(problem.nodes.data) + (begin * (wide ? 8 : 4));
  return {{first, wide}, id_at(problem.slots.offsets, piece.seeds.end) - begin, {first, wide}};
}

}  // namespace

bool numbers_while_picking(const Context& context, std::span<const PickProblem> problems) {
  int64_t picks = 0;
  for (const PickProblem& problem : problems) {
    if (problem.picker.weights.given) return false;
    picks += problem.slots.edges;
  }
  return context.threads > 1 && picks >= 2 * kPicksInPiece && picks <= kMostPicks;
}

std::vector<int64_t> pick_and_number(const Context& context, std::span<const PickProblem> problems,
                                     std::span<const int64_t> far_types,
                                     std::span<const RelabelProblem> sets) {
  std::vector<Piece> pieces;
  std::vector<std::size_t> starts{0};  // of the pieces of each set
  for (int64_t set = 0; set < std::ssize(sets); ++set) {
    for (std::size_t i = 0; i < problems.size(); ++i) {
      if (far_types[i] != set) continue;
      const Rows& slots = problems[i].slots;
      const int64_t count = (slots.edges + kPicksInPiece - 1) / kPicksInPiece;
      for (int64_t part = 0; part < count; ++part) {
        pieces.push_back({&problems[i], row_part(slots, part, count)});
      }
    }
    starts.push_back(pieces.size());
  }
  std::vector<IdsToLabel> lists(pieces.size());
  std::ranges::transform(pieces, lists.begin(), far_ends_of);

  Pieces work(pieces);
  std::vector<int64_t> counts(sets.size());
  const auto threads = static_cast<int>(std::min<int64_t>(context.threads, std::ssize(pieces)));
  parallel_for(threads, std::ssize(sets) + threads - 1, [&](int64_t task) {
    if (task < std::ssize(sets)) {
      RelabelProblem problem = sets[task];
      problem.lists = std::span(lists).subspan(starts[task], starts[task + 1] - starts[task]);
      problem.await = [&](int64_t list) { return work.await(starts[task] + list); };
      counts[task] = relabel(context, problem).labels;
    } else {
      while (work.pick_next()) {
      }
    }
  });
  return counts;
}

}  // namespace edgewise::cpu
