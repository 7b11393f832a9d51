#include "edgewise/points.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <vector>

#include "cpu/runtime/interrupts.h"
#include "cpu/runtime/parallel.h"
#include "cpu/runtime/wide_floats.h"
#include "cpu/search/points.h"
#include "ops/ids.h"

namespace edgewise {
namespace {

using cpu::Range;

// Points lie in tiles of this many, axis by axis, so that their distances are found in vectors.
constexpr int64_t kTile = 16;

template <class T>
constexpr T kFar = std::numeric_limits<T>::infinity();

/// One set of points, in tiles that may be the leaves of a k-d tree.
template <class T>
struct Tiles {
  int64_t count = 0;
  int64_t size = 0;
  std::vector<int64_t> ids;
  std::vector<T> values;
  /// The plane between tile i and those before it, at the tree's node that parts them.
  std::vector<int64_t> axes;
  std::vector<T> cuts;

  Tiles() = default;

  Tiles(const T* points, int64_t count, int64_t size, bool as_tree)
      : count(count),
        size(size),
        ids(count),
        values(tiles() * kTile * size),
        axes(tiles()),
        cuts(tiles()) {
    for (int64_t i = 0; i < count * size; ++i) {
      if (points[i] * 0 != 0) throw Error("The points hold NaN or infinite coordinates.");
    }
    std::iota(ids.begin(), ids.end(), 0);
    if (as_tree) divide(points, 0, tiles());
    for (int64_t i = 0; i < count; ++i) {
      T* lane = values.data() + (i / kTile * kTile * size) + (i % kTile);
      for (int64_t axis = 0; axis < size; ++axis) lane[axis * kTile] = points[ids[i] * size + axis];
    }
  }

  [[nodiscard]] int64_t tiles() const { return (count + kTile - 1) / kTile; }

  /// The squared distances from `query` to the points of a tile.
  void measure(int64_t tile, const T* query, T (&sums)[kTile]) const {
    using Lanes [[gnu::vector_size(16), gnu::aligned(alignof(T))]] = T;
    constexpr int kVectors = kTile * sizeof(T) / 16;
    const auto* lanes = reinterpret_cast<const Lanes*>(values.data() + (tile * kTile * size));
    Lanes total[kVectors] = {};
    for (int64_t axis = 0; axis < size; ++axis) {
      for (Lanes& sum : total) {
        const Lanes gap = *lanes++ - query[axis];
        sum += gap * gap;
      }
    }
    __builtin_memcpy(sums, total, sizeof(sums));
  }

  // NOLINTNEXTLINE(misc-no-recursion): the depth is logarithmic
  [[gnu::noinline]] void divide(const T* points, int64_t first, int64_t last) {
    if (last - first < 2) return;
    int64_t* begin = ids.data() + (first * kTile);
    int64_t* end = ids.data() + std::min(last * kTile, count);
    const int64_t middle = (first + last) / 2;
    T widest = 0;
    for (int64_t axis = 0; axis < size; ++axis) {
      T low = kFar<T>;
      T high = -kFar<T>;
      for (const int64_t* id = begin; id < end; id += 1 + ((end - begin) / 64)) {
        low = std::min(low, points[*id * size + axis]);
        high = std::max(high, points[*id * size + axis]);
      }
      if (high - low > widest) axes[middle] = axis;
      widest = std::max(widest, high - low);
    }
    const T* along = points + axes[middle];
    std::nth_element(begin, ids.data() + (middle * kTile), end,
                     [&](int64_t a, int64_t b) { return along[a * size] < along[b * size]; });
    cuts[middle] = along[ids[middle * kTile] * size];
    divide(points, first, middle);
    divide(points, middle, last);
  }
};

/// Keeps the nearest points so far in a heap, with the farthest of them first.
template <class T>
struct Search {
  const Tiles<T>& set;
  const T* query;
  int64_t k;
  int64_t* ids;
  T* distances;
  /// How far the query lies outside the present cell of the tree along each axis, squared.
  T* gaps;

  /// Puts a point in place of the first of `length`.
  [[gnu::noinline]] void replace_first(int64_t id, T distance, int64_t length) const {
    distance = std::min(distance, std::numeric_limits<T>::max());  // kFar marks an empty place
    int64_t at = 0;
    for (int64_t child = 1; child < length; child = (2 * at) + 1) {
      child += child + 1 < length && distances[child + 1] > distances[child] ? 1 : 0;
      if (distances[child] <= distance) break;
      ids[at] = ids[child];
      distances[at] = distances[child];
      at = child;
    }
    ids[at] = id;
    distances[at] = distance;
  }

  [[gnu::noinline]] void scan(int64_t first, int64_t last) const {
    for (int64_t tile = first; tile < last; ++tile) {
      T found[kTile];
      set.measure(tile, query, found);
      int near = 0;
      for (const T distance : found) near += distance <= distances[0] ? 1 : 0;
      const int64_t filled = near == 0 ? 0 : std::min(kTile, set.count - (tile * kTile));
      for (int64_t i = 0; i < filled; ++i) {
        if (found[i] <= distances[0]) replace_first(set.ids[tile * kTile + i], found[i], k);
      }
    }
  }

  // NOLINTNEXTLINE(misc-no-recursion): the depth is logarithmic
  [[gnu::noinline]] void descend(int64_t first, int64_t last, T least) const {
    if (last - first < 2) {
      scan(first, last);
      return;
    }
    const int64_t middle = (first + last) / 2;
    const int64_t axis = set.axes[middle];
    const T beyond = query[axis] - set.cuts[middle];
    const bool is_low = beyond < 0;
    descend(is_low ? first : middle, is_low ? middle : last, least);
    const T before = gaps[axis];
    least += (beyond * beyond) - before;
    if (least >= distances[0] && distances[0] < kFar<T>) return;
    gaps[axis] = beyond * beyond;
    descend(is_low ? middle : first, is_low ? last : middle, least);
    gaps[axis] = before;
  }

  void sort() const {
    for (int64_t last = k - 1; last > 0; --last) {
      const int64_t farthest = ids[0];
      replace_first(ids[last], distances[last], last);
      ids[last] = farthest;
    }
  }
};

/// Where each set starts, and where the last ends.
std::vector<int64_t> set_starts(const Checker& check, const PointSets& sets, int64_t count) {
  const Ids sizes = check.ids("sizes", sets.sizes, count);
  std::vector<int64_t> starts(count + 1);
  for (int64_t i = 0; i < count; ++i) {
    check.require(cpu::in_range(id_at(sizes, i), sets.coordinates.rows() - starts[i] + 1),
                  "the sizes must add up to the number of points.");
    starts[i + 1] = starts[i] + id_at(sizes, i);
  }
  check.require(starts[count] == sets.coordinates.rows(),
                "the sizes must add up to the number of points.");
  return starts;
}

template <class T>
void find_nearest(const Checker& check, const PointSets& points, const PointSets& queries,
                  bool use_tree, const View& nearest) {
  const int64_t count = points.sizes.rows();
  const int64_t size = points.coordinates.width();
  const int64_t k = nearest.width();
  const auto data = [&](const char* name, const View& view) {
    return static_cast<const T*>(
        check.matrix(name, view, points.coordinates.dtype, view.rows(), size));
  };
  const T* all = data("points", points.coordinates);
  const T* asking = data("queries", queries.coordinates);
  const std::vector<int64_t> starts = set_starts(check, points, count);
  const std::vector<int64_t> asked = set_starts(check, queries, count);
  auto* out =
      static_cast<int64_t*>(check.matrix("nearest", nearest, DType::kInt64, asked[count], k));
  for (int64_t i = 0; i < count; ++i) {
    check.require(k > 0 && (asked[i] == asked[i + 1] || k <= starts[i + 1] - starts[i]),
                  "k must be from 1 to the number of points in each set.");
  }
  const int64_t cost = (1 + (starts[count] / (count + 1))) * (size + 1);
  std::vector<Tiles<T>> sets(count);
  cpu::for_ranges(check.context, count, cost, [&](Range part) {
    for (int64_t i = part.begin; i < part.end; ++i) {
      sets[i] = {all + (starts[i] * size), starts[i + 1] - starts[i], size, use_tree && size > 0};
    }
  });
  cpu::for_ranges(check.context, asked[count], cost, [&](Range part) {
    std::vector<T> room(k + size + 1);
    int64_t set = 0;
    for (int64_t i = part.begin; i < part.end; ++i) {
      while (asked[set + 1] <= i) ++set;
      const Search<T> search{sets[set],     asking + (i * size), k,
                             out + (i * k), room.data(),         &room[k]};
      std::fill_n(search.distances, k, kFar<T>);
      std::iota(search.ids, search.ids + k, 0);
      if (use_tree && size > 0) {
        search.descend(0, sets[set].tiles(), 0);
        search.sort();
      } else {
        search.scan(0, sets[set].tiles());
      }
      for (int64_t j = 0; j < k; ++j) search.ids[j] += starts[set];
    }
  });
}

template <class T>
void pick_farthest(const T* points, int64_t count, int64_t size, int64_t* picks, int64_t wanted,
                   cpu::Interrupts& interrupts) {
  const Tiles<T> set(points, count, size, false);
  std::vector<T> nearest(set.tiles() * kTile);  // the padding stays at 0
  std::fill_n(nearest.begin(), count, kFar<T>);
  for (int64_t pick = 1; pick < wanted; ++pick) {
    if (pick % kTile == 0) interrupts.poll();
    T largest[kTile] = {};
    for (int64_t tile = 0; tile < set.tiles(); ++tile) {
      T found[kTile];
      set.measure(tile, points + (picks[pick - 1] * size), found);
      T* known = &nearest[tile * kTile];
#pragma GCC unroll 1  // or the loop is unrolled before it can be vectorised
      for (int64_t i = 0; i < kTile; ++i) {
        known[i] = std::min(known[i], found[i]);
        largest[i] = std::max(largest[i], known[i]);
      }
    }
    const T farthest = *std::ranges::max_element(largest);
    picks[pick] = count - 1;
    for (int64_t lane = 0; lane < kTile; ++lane) {
      for (int64_t i = lane; largest[lane] == farthest && i < picks[pick]; i += kTile) {
        if (nearest[i] == farthest) picks[pick] = i;
      }
    }
  }
}

bool is_double(const Checker& check, const View& points) {
  check.require_cpu();
  return cpu::wide_float_type(check, "the points", points) == DType::kFloat64;
}

}  // namespace

void nearest_points(const Context& context, const PointSets& points, const PointSets& queries,
                    bool use_tree, const View& nearest) {
  const Checker check{"nearest_points", context};
  const auto find =
      is_double(check, points.coordinates) ? find_nearest<double> : find_nearest<float>;
  find(check, points, queries, use_tree, nearest);
}

void cpu::farthest_points(const Checker& check, const View& points, const View& picks) {
  const Context& context = check.context;
  const bool wide = points.dtype == DType::kFloat64;
  const int64_t count = points.shape[1];
  const int64_t size = points.shape[2];
  const int64_t wanted = picks.width();
  const void* data = points.data;
  auto* out = static_cast<int64_t*>(picks.data);
  cpu::Interrupts interrupts;  // one set alone can take minutes
  cpu::for_ranges(context, points.rows(), count * wanted, [&](Range part) {
    for (int64_t set = part.begin; set < part.end; ++set) {
      int64_t* own = out + (set * wanted);
      const int64_t first = set * count * size;
      check.require(cpu::in_range(*own, count), "a first pick is out of range.");
      if (wide) {
        pick_farthest(static_cast<const double*>(data) + first, count, size, own, wanted,
                      interrupts);
      } else {
        pick_farthest(static_cast<const float*>(data) + first, count, size, own, wanted,
                      interrupts);
      }
    }
  });
}

}  // namespace edgewise
