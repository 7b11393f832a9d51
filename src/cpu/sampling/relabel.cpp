#include <algorithm>
#include <atomic>
#include <bit>
#include <memory>
#include <vector>

#include "cpu/sampling/sampling.h"
#include "edgewise/system.h"
#include "ops/check.h"

namespace edgewise::cpu {
namespace {

// An id takes a nanosecond or two, and a line of a large table some hundreds to arrive.
constexpr int64_t kLookahead = 128;
// Up to this many possible ids for each one given, a slot for all is cheaper than hashing.
constexpr int64_t kDenseRatio = 12;
// And up to this many, while the table fits the cache and is kept for the next call.
constexpr int64_t kSmallDenseRatio = 48;
constexpr int64_t kMostSmallBound = 1 << 22;

// Both tables give the place where an id's label plus `base() + 1` is kept. It starts lower.

/// A word for each id, none of which is above `base`.
struct Words {
  explicit Words(int64_t count) {
    values.reserve(count);
    advise_huge_pages(values.data(), count * sizeof(std::uint32_t));
    values.resize(count);
  }

  std::vector<std::uint32_t> values;
  std::uint32_t base = 0;
};

// Clearing a table can take as long as using it. So the last small one is kept, and the next call
// counts on from its labels. It is taken without a lock, which a fork could leave held.
constinit std::atomic<Words*> spare_words;

class DenseTable {
 public:
  DenseTable(int64_t bound, int64_t most_labels)
      : words_(bound <= kMostSmallBound ? spare_words.exchange(nullptr) : nullptr) {
    if (!words_ || std::ssize(words_->values) < bound ||
        most_labels + words_->base > int64_t{UINT32_MAX}) {
      words_ = std::make_unique<Words>(bound);
    }
    labels_ = words_->values.data();
    base_ = words_->base;
    words_->base += most_labels;
  }
  DenseTable(const DenseTable&) = delete;
  DenseTable& operator=(const DenseTable&) = delete;
  ~DenseTable() {
    if (std::ssize(words_->values) <= kMostSmallBound) {
      words_.reset(spare_words.exchange(words_.release()));
    }
  }

  [[nodiscard]] int64_t base() const { return base_; }
  std::uint32_t& claim(int64_t id) { return labels_[id]; }
  [[nodiscard]] std::uint32_t find(int64_t id) const { return labels_[id]; }
  [[gnu::always_inline]] void fetch(int64_t id) const { prefetch<Cache::kFirst>(labels_, id, 4); }

 private:
  std::unique_ptr<Words> words_;
  std::uint32_t* labels_;
  int64_t base_;
};

/// Open addressing, at most a third full, so that few searches take a second step.
template <class Word>
class HashTable {
 public:
  explicit HashTable(int64_t capacity)
      : slots_(std::bit_ceil<std::uint64_t>((3 * capacity) + 2)),
        shift_(std::countl_zero(slots_.size() - 1)) {}

  [[nodiscard]] static int64_t base() { return 0; }
  Word& claim(int64_t id) {
    Slot& slot = slots_[place(id)];
    slot.id = static_cast<Word>(id);
    return slot.label;
  }
  [[nodiscard]] Word find(int64_t id) const { return slots_[place(id)].label; }
  [[gnu::always_inline]] void fetch(int64_t id) const {
    prefetch_line<Cache::kFirst>(&slots_[home(id)]);
  }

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
      const auto word = table.find(checked_id<Id>(table, list.ids, index, range.end, bound));
      const int64_t label = std::max<int64_t>(static_cast<int64_t>(word) - table.base(), 0) - 1;
      all &= label >= 0;
      static_cast<Id*>(list.labels.data)[index] = static_cast<Id>(label);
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
  const int64_t base = table.base();
  for (int64_t index = 0; index < problem.num_known; ++index) {
    const int64_t id = checked_id<Id>(table, problem.known, index, problem.num_known, bound);
    auto& slot = table.claim(id);
    slot = static_cast<int64_t>(slot) <= base ? base + index + 1 : slot;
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
  for (int64_t place = 0; place < std::ssize(problem.lists); ++place) {
    if (problem.await && !problem.await(place)) break;
    const IdsToLabel list = problem.lists[place];
    for (int64_t index = 0; index < std::min(list.count, kLookahead); ++index) {
      table.fetch(static_cast<const Id*>(list.ids.data)[index]);
    }
    for (int64_t index = 0; index < list.count; ++index) {
      const int64_t id = checked_id<Id>(table, list.ids, index, list.count, bound);
      auto& slot = table.claim(id);
      const auto kept = static_cast<int64_t>(slot);
      const auto is_new = static_cast<int64_t>(kept <= base);
      if (count < room) unique[count] = static_cast<Id>(id);
      count += is_new;
      const int64_t word = kept + ((base + count - kept) * is_new);
      slot = word;
      static_cast<Id*>(list.labels.data)[index] = static_cast<Id>(word - base - 1);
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
    return relabel_with<Id>(context, problem, DenseTable(problem.bound, given));
  }
  return relabel_with<Id>(context, problem, HashTable<std::uint32_t>(capacity));
}

}  // namespace

Relabelled relabel(const Context& context, const RelabelProblem& problem) {
  return (problem.known.wide ? relabel_as<int64_t> : relabel_as<std::int32_t>)(context, problem);
}

}  // namespace edgewise::cpu
