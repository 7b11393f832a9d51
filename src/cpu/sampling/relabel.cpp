#include <algorithm>
#include <bit>
#include <vector>

#include "cpu/sampling/sampling.h"
#include "ops/check.h"

namespace edgewise::cpu {
namespace {

// An id takes a nanosecond or two, and a line of a large table some hundreds to arrive.
constexpr int64_t kLookahead = 128;
// Up to this many possible ids for each one given, a slot for all is cheaper than hashing.
constexpr int64_t kDenseRatio = 12;
// And up to this many, while the table fits the cache and the memory that the allocator keeps.
constexpr int64_t kSmallDenseRatio = 48;
constexpr int64_t kMostSmallBound = 1 << 22;

// Both tables give the place where an id's label plus 1 is kept. It starts as 0.

class DenseTable {
 public:
  explicit DenseTable(int64_t bound) : labels_(bound) {}

  std::uint32_t& claim(int64_t id) { return labels_[id]; }
  [[nodiscard]] std::uint32_t find(int64_t id) const { return labels_[id]; }
  void fetch(int64_t id) const { prefetch<Cache::kFirst>(labels_.data(), id, 4); }

 private:
  std::vector<std::uint32_t> labels_;
};

/// Open addressing, at most a third full, so that few searches take a second step.
template <class Word>
class HashTable {
 public:
  explicit HashTable(int64_t capacity)
      : slots_(std::bit_ceil<std::uint64_t>((3 * capacity) + 2)),
        shift_(std::countl_zero(slots_.size() - 1)) {}

  Word& claim(int64_t id) {
    Slot& slot = slots_[place(id)];
    slot.id = static_cast<Word>(id);
    return slot.label;
  }
  [[nodiscard]] Word find(int64_t id) const { return slots_[place(id)].label; }
  void fetch(int64_t id) const { prefetch_line<Cache::kFirst>(&slots_[home(id)]); }

 private:
  struct Slot {
    Word id;
    Word label;
  };

  [[nodiscard]] std::uint64_t home(int64_t id) const {
    const std::uint64_t product = static_cast<std::uint64_t>(id) * 0x9E3779B97F4A7C15U;
    // One product alone sends ids of some strides to a few runs of slots.
    return ((product ^ (product >> 32U)) * 0xBF58476D1CE4E5B9U) >> shift_;
  }

  [[nodiscard]] std::uint64_t place(int64_t id) const {
    std::uint64_t at = home(id);
    // One branch for "taken, and by another id": whether a slot is free cannot be predicted.
    while (std::min<Word>(slots_[at].label, slots_[at].id ^ static_cast<Word>(id)) != 0) {
      at = (at + 1) & (slots_.size() - 1);
    }
    return at;
  }

  std::vector<Slot> slots_;
  unsigned shift_;
};

[[noreturn]] void refuse(int64_t id, int64_t bound) {
  fail("relabel", "the id ", id, " is out of range: ids must be less than ", bound, '.');
}

template <class Id, class Table>
[[gnu::always_inline]] inline int64_t checked_id(const Table& table, Ids ids, int64_t index,
                                                 int64_t end, int64_t bound) {
  const auto* typed = static_cast<const Id*>(ids.data);
  if (index + kLookahead < end) table.fetch(typed[index + kLookahead]);
  const int64_t id = typed[index];
  if (!in_range(id, bound)) refuse(id, bound);
  return id;
}

/// Whether every id has a label.
template <class Id, class Table>
bool look_up(const Context& context, const IdsToLabel list, int64_t bound, const Table& table) {
  int missing = 0;
  for_ranges(context, list.count, 1, [&](Range range) {
    bool all = true;
    for (int64_t index = range.begin; index < range.end; ++index) {
      const auto label = table.find(checked_id<Id>(table, list.ids, index, range.end, bound));
      all &= label != 0;
      static_cast<Id*>(list.labels.data)[index] = static_cast<Id>(static_cast<int64_t>(label) - 1);
    }
    if (!all) raise({&missing});
  });
  return missing == 0;
}

// The problem and its lists are copies so that the compiler knows that no store changes them.
template <class Id, class Table>
Relabelled relabel_with(const Context& context,
                        const RelabelProblem problem,  // NOLINT(performance-*)
                        Table table) {
  auto* const unique = static_cast<Id*>(problem.unique.data);
  const int64_t bound = problem.bound;
  for (int64_t index = 0; index < problem.num_known; ++index) {
    const int64_t id = checked_id<Id>(table, problem.known, index, problem.num_known, bound);
    auto& label = table.claim(id);
    label = label == 0 ? index + 1 : label;
    if (problem.extends) unique[index] = static_cast<Id>(id);
  }
  int64_t count = problem.num_known;
  if (!problem.extends) {
    std::optional<int64_t> incomplete;
    for (int64_t list = std::ssize(problem.lists) - 1; list >= 0; --list) {
      if (!look_up<Id>(context, problem.lists[list], bound, table)) incomplete = list;
    }
    return {count, incomplete};
  }
  // Whether an id is new cannot be predicted, so this does not branch on it.
  const int64_t room = problem.num_known + std::min(count_ids(problem), bound);
  for (const IdsToLabel list : problem.lists) {  // NOLINT(performance-*)
    for (int64_t index = 0; index < list.count; ++index) {
      const int64_t id = checked_id<Id>(table, list.ids, index, list.count, bound);
      auto& slot = table.claim(id);
      const auto is_new = static_cast<int64_t>(slot == 0);
      if (count < room) unique[count] = static_cast<Id>(id);
      count += is_new;
      const int64_t label = static_cast<int64_t>(slot) + (count * is_new);
      slot = label;
      static_cast<Id*>(list.labels.data)[index] = static_cast<Id>(label - 1);
    }
  }
  return {count, std::nullopt};
}

template <class Id>
Relabelled relabel_as(const Context& context, const RelabelProblem& problem) {
  const int64_t given = problem.num_known + count_ids(problem);
  const int64_t capacity = problem.extends ? given : problem.num_known;
  if (std::max(given, problem.bound) >= int64_t{UINT32_MAX}) {
    return relabel_with<Id>(context, problem, HashTable<std::uint64_t>(capacity));
  }
  const int64_t ratio = problem.bound <= kMostSmallBound ? kSmallDenseRatio : kDenseRatio;
  if (problem.bound <= ratio * given) {
    return relabel_with<Id>(context, problem, DenseTable(problem.bound));
  }
  return relabel_with<Id>(context, problem, HashTable<std::uint32_t>(capacity));
}

}  // namespace

Relabelled relabel(const Context& context, const RelabelProblem& problem) {
  return (problem.known.wide ? relabel_as<int64_t> : relabel_as<std::int32_t>)(context, problem);
}

}  // namespace edgewise::cpu
