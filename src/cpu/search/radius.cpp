#include <algorithm>
#include <memory>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "cpu/runtime/parallel.h"
#include "cpu/search/candidates.h"
#include "cpu/search/sort_keys.h"
#include "ops/cell_list.h"

namespace edgewise::cpu {
namespace {

// The points that one task searches around.
constexpr int64_t kChunk = 256;
// With fewer points in a cell, sorting its images costs more than sorting their neighbours.
constexpr int64_t kLeastInOrder = 4;
// What placing a point and preparing a cell cost, in elements.
constexpr int64_t kPointCost = 200;
constexpr int64_t kCellCost = 2000;

template <class Element>
std::unique_ptr<Element[]> uninitialised(int64_t count) {
  return std::unique_ptr<Element[]>(new Element[count]);
}

std::vector<int64_t> set_ends(const Checker& check, const RadiusProblem& problem) {
  if (problem.sizes.data == nullptr) return {problem.count};
  std::vector<int64_t> ends(problem.sets);
  int64_t end = 0;
  for (int64_t set = 0; set < problem.sets; ++set) {
    const int64_t size = id_at(problem.sizes, set);
    if (!in_range(size, problem.count - end + 1)) refuse(check, RadiusFault::kSizes);
    ends[set] = end += size;
  }
  if (end != problem.count) refuse(check, RadiusFault::kSizes);
  return ends;
}

template <class T>
void sort_into_slots(const Checker& check, const CellList<T>& list) {
  const int64_t count = list.problem.count;
  const auto slots = uninitialised<int64_t>(count);
  for_ranges(check.context, count, kPointCost, [&](Range part) {
    for (int64_t id = part.begin; id < part.end; ++id) {
      const RadiusFault fault = list.locate(id, slots[id]);
      if (fault != RadiusFault::kNone) refuse(check, fault);
    }
  });
  int64_t* starts = list.slot_starts;
  for (int64_t id = 0; id < count; ++id) ++starts[slots[id]];
  std::partial_sum(starts, starts + list.slot_count() + 1, starts);
  for (int64_t id = count - 1; id >= 0; --id) slots[id] = --starts[slots[id]];
  for_ranges(check.context, count, kPointCost, [&](Range part) {
    for (int64_t id = part.begin; id < part.end; ++id) list.enter(id, slots[id]);
  });
  // Bins that share a slot are set apart, so that the points of each can be searched together.
  for_ranges(check.context, list.slot_count(), 1, [&](Range part) {
    for (int64_t slot = part.begin; slot < part.end; ++slot) {
      const std::span members(list.members + starts[slot], list.members + starts[slot + 1]);
      if (!std::ranges::is_sorted(members, {}, &Member::bin)) {
        std::ranges::sort(members, {}, &Member::bin);
      }
    }
  });
}

/// Finds the neighbours of consecutive points of the sorted order, on one thread.
template <class T>
class Searcher {
 public:
  /// It writes the number of each point's neighbours to `counts`.
  Searcher(const CellList<T>& list, int64_t* counts) : list_(list), counts_(counts) {}

  /// The keys of the neighbours, point by point and then ascending.
  std::vector<int64_t> search(std::span<const Member> points) {
    std::vector<int64_t> keys;
    for (auto first = points.begin(); first != points.end();) {
      const SetOfPoints set = list_.set_of(first->id);
      const auto last = std::find_if(first, points.end(), [&](const Member& other) {
        return other.bin != first->bin || !set.holds(other.id);
      });
      gather(set, {first, last});
      for (; first != last; ++first) {
        const std::span<const int64_t> found = neighbours(*set.bins, *first);
        const std::size_t before = keys.size();
        if (before + found.size() > keys.capacity()) {  // The rest are likely to have as many.
          keys.reserve(before + (before / 4) + ((found.size() + 4) * (points.end() - first)));
        }
        keys.resize(before + found.size());
        sort_keys(found, keys.data() + before);
        counts_[first->id] = std::ssize(found);
      }
    }
    return keys;
  }

 private:
  /// Takes the candidates for some points of one bin.
  void gather(const SetOfPoints& set, std::span<const Member> points) {
    Vector low = list_.place(set, points[0].id).in_bins;
    Vector high = low;
    for (const Member& point : points.subspan(1)) {
      const Vector in_bins = list_.place(set, point.id).in_bins;
      for (int axis = 0; axis < kAxes; ++axis) {
        low.at[axis] = std::min(low.at[axis], in_bins.at[axis]);
        high.at[axis] = std::max(high.at[axis], in_bins.at[axis]);
      }
    }
    candidates_.reset(points[0].position, set.bins->inner, set.bins->outer);
    const std::span all(list_.members + set.first, set.count);
    if (set.count >= kLeastInOrder && all.front().bin == all.back().bin) {
      gather_in_order(set, all, low, high);
    } else {
      list_.for_candidates(set, low, high, [&](int64_t key, const Vector& position) {
        candidates_.add(key, position);
      });
    }
    if (found_.size() < candidates_.size()) found_.resize(2 * candidates_.size());
  }

  /// For a set that is `all` in one bin, as a small crystal is. Its candidates are taken in the
  /// order of their keys, so that the neighbours of a point need no sort.
  void gather_in_order(const SetOfPoints& set, std::span<const Member> all, const Vector& low,
                       const Vector& high) {
    images_.clear();
    list_.for_runs(set, low, high, [&](const BinRun& run) {
      if (run.holds(all.front().bin)) images_.push_back(run);
    });
    std::ranges::sort(images_, {}, &BinRun::image);
    for (const Member& member : all) {
      const int64_t key = set.bins->key_of(member.id);
      for (const BinRun& run : images_) {
        candidates_.add(key + run.image, member.position.plus(1, run.offset));
      }
    }
  }

  std::span<const int64_t> neighbours(const Bins& bins, const Member& point) {
    const int64_t unwanted = list_.unwanted_key(bins, point.id);
    int64_t* end = found_.data();
    measured_.clear();
    candidates_.sift(
        point.position,
        [&](int64_t key) {
          *end = key;
          end += key != unwanted ? 1 : 0;
        },
        [&](int64_t key) {
          const T length = list_.length_to(bins, point.id, key);
          if (key != unwanted && list_.is_within(length)) measured_.emplace_back(length, key);
        });
    // With a cap, all are measured.
    if (const int64_t cap = list_.problem.max_neighbors; cap > 0 && std::ssize(measured_) > cap) {
      std::nth_element(measured_.begin(), measured_.begin() + cap, measured_.end());
      measured_.resize(cap);
    }
    for (const auto& neighbour : measured_) *end++ = neighbour.second;
    return {found_.data(), end};
  }

  const CellList<T>& list_;
  int64_t* counts_;
  Candidates candidates_;
  std::vector<BinRun> images_;
  std::vector<int64_t> found_;
  std::vector<std::pair<T, int64_t>> measured_;
};

template <class T>
void find_pairs(const Checker& check, const RadiusProblem& problem,
                const AllocateVector& allocate) {
  const int64_t count = problem.count;
  std::vector<int64_t> ends = set_ends(check, problem);
  CellList<T> list{problem, ends.data(), nullptr, nullptr, nullptr, nullptr};
  const auto bins = uninitialised<Bins>(list.bins_count());
  const auto wraps = uninitialised<Vector>(count);
  std::vector<int64_t> slot_starts(list.slot_count() + 1);
  const auto members = uninitialised<Member>(count);
  list = {problem, ends.data(), bins.get(), wraps.get(), slot_starts.data(), members.get()};
  for_ranges(check.context, list.bins_count(), kCellCost, [&](Range part) {
    for (int64_t set = part.begin; set < part.end; ++set) {
      refuse(check, bins[set].prepare(problem, set));
    }
  });
  sort_into_slots(check, list);

  // Points are taken in the sorted order, in which one after another reads the same bins.
  const int64_t chunks = (count + kChunk - 1) / kChunk;
  const auto members_of = [&](int64_t chunk) {
    return std::span(&members[chunk * kChunk], std::min(kChunk, count - (chunk * kChunk)));
  };
  std::vector<std::vector<int64_t>> found(chunks);
  std::vector<int64_t> starts(count + 1);
  parallel_for(check.context.threads, chunks, [&](int64_t chunk) {
    found[chunk] = Searcher(list, starts.data() + 1).search(members_of(chunk));
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  const RadiusPairs out = allocate_pairs(check, problem, allocate, starts[count]);
  parallel_for(check.context.threads, chunks, [&](int64_t chunk) {
    const std::vector<int64_t> keys = std::move(found[chunk]);
    const int64_t* key = keys.data();
    for (const Member& member : members_of(chunk)) {
      const int64_t id = member.id;
      const int64_t pairs = starts[id + 1] - starts[id];
      list.write(id, key, pairs, out, starts[id]);
      key += pairs;
    }
  });
}

}  // namespace

void radius_pairs(const Checker& check, const RadiusProblem& problem,
                  const AllocateVector& allocate) {
  const auto find = problem.has_wide_points ? find_pairs<double> : find_pairs<float>;
  find(check, problem, allocate);
}

}  // namespace edgewise::cpu
