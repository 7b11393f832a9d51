#pragma once

#include "ops/bins.h"
#include "ops/bisect.h"

// The steps of a radius search, each for one point. Both back ends compile them.
//
// The bins of a set are hashed into about as many slots as it has points, so empty space costs
// nothing. Bins that follow each other along the last axis get slots that do, and are read in one
// run. The points are sorted by slot.
namespace edgewise {

/// A point in the sorted order.
struct Member {
  int64_t id;
  Bin bin;
  /// Within the cell.
  Vector position;
};

/// One set of points.
struct SetOfPoints {
  const Bins* bins;
  int64_t first;
  int64_t count;
  int64_t first_slot;
  int64_t slot_mask;

  [[nodiscard]] EDGEWISE_HOST_DEVICE bool holds(int64_t id) const {
    return id >= first && id < first + count;
  }

  /// Comparing so few points costs less than looking up their bins.
  [[nodiscard]] EDGEWISE_HOST_DEVICE bool has_few() const { return count <= 48; }

  /// The slot of a bin, counted from the set's first.
  [[nodiscard]] EDGEWISE_HOST_DEVICE int64_t slot_of(const Bin& bin) const {
    std::uint64_t hash = (static_cast<std::uint64_t>(bin.at[0]) * 0x9E3779B97F4A7C15U) +
                         (static_cast<std::uint64_t>(bin.at[1]) * 0xC2B2AE3D27D4EB4FU);
    hash = (hash ^ (hash >> 32U)) * 0xD6E8FEB86659FD93U;
    return static_cast<int64_t>(((hash >> 24U) + static_cast<std::uint64_t>(bin.at[2])) &
                                static_cast<std::uint64_t>(slot_mask));
  }
};

/// The bins around a box along one axis, and the images of the cell that they lie in.
struct BinWalk {
  int64_t bin;
  int64_t image = 0;
  int64_t left;
  int64_t bins_in_cell = INT64_MAX;

  /// The box goes from `low` to `high`, in bins.
  EDGEWISE_HOST_DEVICE BinWalk(const SetOfPoints& set, const Vector& low, const Vector& high,
                               int axis) {
    const bool is_periodic = set.bins->lattice.is_periodic[axis];
    const double rounding = 1e-15 * fabs(low.at[axis]);
    const double span = is_periodic || !set.has_few() ? set.bins->spans.at[axis] + rounding : 0;
    bin = round_down(low.at[axis] - span);
    left = round_down(high.at[axis] + span) - bin + 1;
    if (!is_periodic) return;
    bins_in_cell = static_cast<int64_t>(set.bins->density.at[axis]);
    if (bin < 0) image = ((bin + 1) / bins_in_cell) - 1;
    bin -= image * bins_in_cell;
  }

  /// How many of the bins that are left lie in this image.
  [[nodiscard]] EDGEWISE_HOST_DEVICE int64_t run() const {
    return bin + left <= bins_in_cell ? left : bins_in_cell - bin;
  }

  EDGEWISE_HOST_DEVICE void advance(int64_t bins) {
    left -= bins;
    bin += bins;
    if (bin < bins_in_cell) return;
    bin = 0;
    ++image;
  }
};

/// Bins that follow each other along the last axis, in one image of the cell.
struct BinRun {
  Bin first;
  int64_t count;
  /// The key of point 0 in that image, and how far the image lies from the cell.
  int64_t image;
  Vector offset;

  [[nodiscard]] EDGEWISE_HOST_DEVICE bool holds(const Bin& bin) const {
    return bin.at[0] == first.at[0] && bin.at[1] == first.at[1] &&
           static_cast<std::uint64_t>(bin.at[2] - first.at[2]) < static_cast<std::uint64_t>(count);
  }
};

/// A product that is not fused with the sum after it, so that all devices round alike.
template <class Real>
EDGEWISE_HOST_DEVICE Real unfused_product(Real a, Real b) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(Real) == sizeof(float)) return __fmul_rn(a, b);
  return __dmul_rn(a, b);
#else
  return a * b;
#endif
}

/// The arrays belong to the back end, which fills them in the order in which they stand here.
template <class T>
struct CellList {
  RadiusProblem problem;
  /// Where each set ends.
  int64_t* set_ends;
  /// For each set, or for all.
  Bins* bins;
  /// For each point, as in Placed.
  Vector* wraps;
  /// Where each slot starts in the sorted order, and where the last ends.
  int64_t* slot_starts;
  /// In the sorted order.
  Member* members;

  static constexpr int64_t kLeastSlots = 8;  // more than the longest run of bins

  [[nodiscard]] EDGEWISE_HOST_DEVICE int64_t slot_count() const {
    return (2 * problem.count) + (kLeastSlots * problem.sets);
  }

  [[nodiscard]] EDGEWISE_HOST_DEVICE int64_t bins_count() const {
    return problem.has_many_cells || problem.has_many_flags ? problem.sets : 1;
  }

  /// The set of a point, given by its id or by its place in the sorted order.
  [[nodiscard]] EDGEWISE_HOST_DEVICE SetOfPoints set_of(int64_t point) const {
    const int64_t set = first_not(0, problem.sets, [&](int64_t i) { return set_ends[i] <= point; });
    const int64_t first = set == 0 ? 0 : set_ends[set - 1];
    const int64_t count = set_ends[set] - first;
    int64_t slots = kLeastSlots;
    while (slots <= count) slots *= 2;
    return {bins + (bins_count() > 1 ? set : 0), first, count, (2 * first) + (kLeastSlots * set),
            slots - 1};
  }

  /// Checks a point, records its wraps, and says which slot it belongs in.
  EDGEWISE_HOST_DEVICE RadiusFault locate(int64_t id, int64_t& slot) const {
    for (int64_t axis = 0; axis < problem.size; ++axis) {
      if (row(id)[axis] * 0 != 0) return RadiusFault::kNotFinite;
    }
    const SetOfPoints set = set_of(id);
    if (!set.bins->is_near_cell(point_at(id))) return RadiusFault::kFarOutside;
    if (set.bins->is_too_crowded(set.count)) return RadiusFault::kTooManyPairs;
    const Placed placed = place(set, id);
    wraps[id] = placed.wraps;
    slot = set.first_slot + set.slot_of(bin_of(placed));
    return RadiusFault::kNone;
  }

  /// Puts a point at its place in the sorted order.
  EDGEWISE_HOST_DEVICE void enter(int64_t id, int64_t at) const {
    const Placed placed = place(set_of(id), id);
    members[at] = {id, bin_of(placed), placed.position};
  }

  [[nodiscard]] EDGEWISE_HOST_DEVICE Placed place(const SetOfPoints& set, int64_t id) const {
    return set.bins->place(point_at(id), set.has_few());
  }

  /// Calls `visit(key, position)` for every image of a point that may be a neighbour of one in the
  /// box from `low` to `high`. The box is in units of bins, and lies within one.
  template <class Visit>
  EDGEWISE_HOST_DEVICE void for_candidates(const SetOfPoints& set, const Vector& low,
                                           const Vector& high, const Visit& visit) const {
    for_runs(set, low, high, [&](const BinRun& run) {
      for_members(set, run, [&](const Member& member) {
        visit(set.bins->key_of(member.id) + run.image, member.position.plus(1, run.offset));
      });
    });
  }

  /// Calls `visit` for each run of the bins in which `for_candidates` looks.
  template <class Visit>
  EDGEWISE_HOST_DEVICE void for_runs(const SetOfPoints& set, const Vector& low, const Vector& high,
                                     const Visit& visit) const {
    const Bins& own = *set.bins;
    const Vector* basis = own.lattice.basis;
    const BinWalk first_y(set, low, high, 1);
    const BinWalk first_z(set, low, high, 2);
    for (BinWalk x(set, low, high, 0); x.left > 0; x.advance(1)) {
      for (BinWalk y = first_y; y.left > 0; y.advance(1)) {
        const Vector column = basis[0]
                                  .times(static_cast<double>(x.image))
                                  .plus(static_cast<double>(y.image), basis[1]);
        const int64_t steps = (x.image * own.key_steps[0]) + (y.image * own.key_steps[1]);
        for (BinWalk z = first_z; z.left > 0; z.advance(z.run())) {
          const Vector offset = column.plus(static_cast<double>(z.image), basis[2]);
          const int64_t image =
              own.home_key + (direction() * (steps + (z.image * own.key_steps[2])));
          visit(BinRun{{{x.bin, y.bin, z.bin}}, z.run(), image, offset});
        }
      }
    }
  }

  /// The key that a point must not take for a neighbour's: its own, unless loops are wanted.
  [[nodiscard]] EDGEWISE_HOST_DEVICE int64_t unwanted_key(const Bins& own, int64_t id) const {
    return problem.self_loop ? -1 : own.key_of(id) + own.home_key;
  }

  /// The length that decides. It comes from the user's numbers, and is the same in both directions.
  [[nodiscard]] EDGEWISE_HOST_DEVICE T length_to(const Bins& own, int64_t id, int64_t key) const {
    return length_of(own, pair_of(own, id, key));
  }

  [[nodiscard]] EDGEWISE_HOST_DEVICE bool is_within(T length) const {
    return length <= static_cast<T>(problem.radius);
  }

  /// Writes the pairs of a point and the `count` neighbours with these `keys`, from place `at` on.
  EDGEWISE_HOST_DEVICE void write(int64_t id, const int64_t* keys, int64_t count,
                                  const RadiusPairs& out, int64_t at) const {
    // With the usual case as constants, the compiler makes a loop without branches of it.
    if (problem.cells != nullptr && problem.size == kAxes && problem.max_neighbors == 0) {
      CellList usual = *this;
      usual.problem.size = kAxes;
      usual.problem.max_neighbors = 0;
      usual.write_pairs(id, keys, count, out, at);
    } else {
      write_pairs(id, keys, count, out, at);
    }
  }

 private:
  struct Pair {
    int64_t source;
    int64_t destination;
    Vector shift;
  };

  [[gnu::always_inline]] EDGEWISE_HOST_DEVICE void write_pairs(int64_t id, const int64_t* keys,
                                                               int64_t count,
                                                               const RadiusPairs& out,
                                                               int64_t at) const {
    const Bins& own = bins_count() > 1 ? *set_of(id).bins : *bins;
    for (int64_t i = 0; i < count; ++i) {
      const Pair pair = pair_of(own, id, keys[i]);
      out.sources[at + i] = pair.source;
      out.destinations[at + i] = pair.destination;
      if (problem.cells == nullptr) continue;
      for (int axis = 0; axis < kAxes; ++axis) {
        if (axis < problem.size) shift_at(out, at + i)[axis] = static_cast<T>(pair.shift.at[axis]);
      }
    }
    // In a loop of its own, the processor works on more of the slow square roots at once.
    for (int64_t i = at; out.lengths != nullptr && i < at + count; ++i) {
      Pair pair =
          direction() > 0 ? Pair{id, out.destinations[i], {}} : Pair{out.sources[i], id, {}};
      for (int axis = 0; problem.cells != nullptr && axis < kAxes; ++axis) {
        if (axis < problem.size) pair.shift.at[axis] = shift_at(out, i)[axis];
      }
      static_cast<T*>(out.lengths)[i] = length_of(own, pair);
    }
  }

  [[nodiscard]] EDGEWISE_HOST_DEVICE T* shift_at(const RadiusPairs& out, int64_t pair) const {
    return static_cast<T*>(out.shifts) + (pair * problem.size);
  }

  /// Calls `visit` for the points in a `run`.
  template <class Visit>
  EDGEWISE_HOST_DEVICE void for_members(const SetOfPoints& set, const BinRun& run,
                                        const Visit& visit) const {
    const int64_t* starts = slot_starts + set.first_slot;
    int64_t slot = set.slot_of(run.first);
    for (int64_t left = run.count; left > 0; slot = 0) {  // The slots may wrap around once.
      const int64_t last = slot + left <= set.slot_mask ? slot + left : set.slot_mask + 1;
      const Member* end = members + starts[last];
      for (const Member* member = members + starts[slot]; member < end; ++member) {
        if (run.holds(member->bin)) visit(*member);  // Other bins share these slots.
      }
      left -= last - slot;
    }
  }

  /// A cap counts the edges into a point, so then the neighbours are the sources.
  [[nodiscard]] EDGEWISE_HOST_DEVICE int64_t direction() const {
    return problem.max_neighbors > 0 ? -1 : 1;
  }

  [[nodiscard]] EDGEWISE_HOST_DEVICE const T* row(int64_t id) const {
    return static_cast<const T*>(problem.points) + (id * problem.size);
  }

  [[nodiscard]] EDGEWISE_HOST_DEVICE Vector point_at(int64_t id) const {
    Vector point{};
    for (int axis = 0; axis < kAxes; ++axis) {
      if (axis < problem.size) point.at[axis] = row(id)[axis];
    }
    return point;
  }

  EDGEWISE_HOST_DEVICE static Bin bin_of(const Placed& placed) {
    const Vector& in_bins = placed.in_bins;
    return {{round_down(in_bins.at[0]), round_down(in_bins.at[1]), round_down(in_bins.at[2])}};
  }

  [[nodiscard]] EDGEWISE_HOST_DEVICE Pair pair_of(const Bins& own, int64_t id, int64_t key) const {
    const int64_t other = own.id_of(key);
    Pair pair = direction() > 0 ? Pair{id, other, {}} : Pair{other, id, {}};
    if (problem.cells == nullptr) return pair;
    pair.shift = own.image_of(key).plus(1, wraps[pair.source]).plus(-1, wraps[pair.destination]);
    return pair;
  }

  [[nodiscard]] EDGEWISE_HOST_DEVICE T length_of(const Bins& own, const Pair& pair) const {
    if (problem.cells == nullptr) return norm(row(pair.destination), row(pair.source));
    const Vector gap = point_at(pair.destination).plus(-1, point_at(pair.source));
    double sum = 0;
    for (int axis = 0; axis < kAxes; ++axis) {
      double along = gap.at[axis];
      for (int vector = 0; vector < kAxes; ++vector) {
        along += unfused_product(pair.shift.at[vector], own.lattice.given[vector].at[axis]);
      }
      sum += unfused_product(along, along);
    }
    return static_cast<T>(sqrt(sum));
  }

  [[nodiscard]] EDGEWISE_HOST_DEVICE T norm(const T* a, const T* b) const {
    const auto p = static_cast<T>(problem.p);
    T sum = 0;
    if (p == 2) {
      for (int64_t i = 0; i < problem.size; ++i) sum += unfused_product(a[i] - b[i], a[i] - b[i]);
      return std::sqrt(sum);
    }
    const bool is_maximum = p * 0 != 0;
    for (int64_t i = 0; i < problem.size; ++i) {
      const T gap = std::abs(a[i] - b[i]);
      if (is_maximum) {
        sum = gap > sum ? gap : sum;
      } else if (gap > 0) {
        sum += p == 1 ? gap : std::pow(gap, p);
      }
    }
    return is_maximum || p == 0 || p == 1 ? sum : std::pow(sum, 1 / p);
  }
};

}  // namespace edgewise
