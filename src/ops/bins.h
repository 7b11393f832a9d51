#pragma once

#include <compare>
#include <numbers>

#include "ops/ids.h"
#include "ops/lattice.h"
#include "ops/radius_problem.h"

// Cuts space into bins that are about as wide as the radius. Both back ends compile it.
namespace edgewise {

struct Bin {
  int64_t at[kAxes];

  auto operator<=>(const Bin&) const = default;
};

/// A point, moved into the cell.
struct Placed {
  Vector position;
  /// The same in units of bins.
  Vector in_bins;
  /// How many of each of the user's vectors were subtracted.
  Vector wraps;
};

EDGEWISE_HOST_DEVICE inline int64_t round_down(double value) {
  const auto whole = static_cast<int64_t>(value);
  return whole - (static_cast<double>(whole) > value ? 1 : 0);
}

EDGEWISE_HOST_DEVICE inline double real_at(const void* data, bool is_wide, int64_t index) {
  return is_wide ? static_cast<const double*>(data)[index] : static_cast<const float*>(data)[index];
}

/// The bins of one cell. Along an axis that does not repeat, they go on without end.
///
/// A neighbour is one integer, its key: the point's id, followed by bits for each axis of the image
/// that it lies in. So keys are ordered as pairs of an id and a shift are.
struct Bins {
  Lattice lattice;
  /// No neighbour is farther than `outer` along the first three axes, however it is rounded.
  double outer;
  /// What is nearer than `inner` is a neighbour, and needs no second look.
  double inner;
  /// The bins in a cell, along periodic axes. Along the others, those in a unit of length.
  Vector density;
  /// How many bins away a neighbour can be.
  Vector spans;
  /// The parts of a key: where each axis starts, what is added to keep it positive, and the id's.
  int first_bits[kAxes];
  int64_t biases[kAxes];
  int id_bit;
  /// The key of point 0 in the cell itself, and what each vector of the basis adds.
  int64_t home_key;
  int64_t key_steps[kAxes];

  EDGEWISE_HOST_DEVICE RadiusFault prepare(const RadiusProblem& problem, int64_t set) {
    read_cell(problem, set);
    if (!lattice.complete()) return RadiusFault::kFlatCell;
    set_reach(problem);
    constexpr double kMostBins = 1 << 20;
    constexpr double kMostImages = 1e6;
    Vector farthest{};  // in the user's vectors
    double images = 1;
    for (int axis = 0; axis < kAxes; ++axis) {
      if (!lattice.is_periodic[axis]) {
        density.at[axis] = axis < problem.size ? fmin(1 / outer, 1e300) : 0;
        spans.at[axis] = density.at[axis] > 0 ? 1 : 0;
        continue;
      }
      const double in_cells = outer * lattice.dual[axis].length();
      density.at[axis] = fmin(fmax(floor(1 / in_cells), 1.0), kMostBins);
      spans.at[axis] = in_cells * density.at[axis];
      images *= (2 * in_cells) + 1;
      for (int to = 0; to < kAxes; ++to) {
        farthest.at[to] += (floor(in_cells + 1e-6) + 1) * fabs(lattice.steps[axis].at[to]);
      }
    }
    const bool fits = images <= kMostImages && farthest.length() <= kMostCellsAway &&
                      lay_out_keys(farthest, problem.count);
    return fits ? RadiusFault::kNone : RadiusFault::kTooManyImages;
  }

  /// Whether a set of this many points would have more pairs than memory holds, however they lie.
  [[nodiscard]] EDGEWISE_HOST_DEVICE bool is_too_crowded(int64_t count) const {
    double pairs = 4 * static_cast<double>(count) * static_cast<double>(count);
    for (int axis = 0; axis < kAxes; ++axis) {
      pairs *= lattice.is_periodic[axis] && spans.at[axis] > 1 ? spans.at[axis] : 0;
    }
    return pairs > 4e9;
  }

  /// Whether `place` can take this finite point.
  [[nodiscard]] EDGEWISE_HOST_DEVICE bool is_near_cell(const Vector& point) const {
    Vector wraps{};
    for (int axis = 0; axis < kAxes; ++axis) {
      if (!lattice.is_periodic[axis]) continue;
      double cells = 0;
      for (int i = 0; i < kAxes; ++i) cells += fabs(point.at[i] * lattice.dual[axis].at[i]);
      if (const bool is_near = cells <= kMostCellsAway; !is_near) return false;
      wraps = wraps.plus(cells, lattice.steps[axis]);
    }
    return wraps.length() <= kMostCellsAway;
  }

  /// A set with `few` points is not cut along the axes that do not repeat.
  [[nodiscard]] EDGEWISE_HOST_DEVICE Placed place(const Vector& point, bool few) const {
    constexpr double kLastBin = 0x1p48;  // It also holds all that lies beyond it.
    Placed placed{point, {}, {}};
    for (int axis = 0; axis < kAxes; ++axis) {
      const double along = point.dot(lattice.dual[axis]);
      if (lattice.is_periodic[axis]) {
        const auto cells = static_cast<double>(round_down(along));
        placed.position = placed.position.plus(-cells, lattice.basis[axis]);
        placed.wraps = placed.wraps.plus(cells, lattice.steps[axis]);
        // Just below the cell, the difference is rounded up to 1.
        const double within = along - cells < 1 - 1e-15 ? along - cells : 1 - 1e-15;
        placed.in_bins.at[axis] = within * density.at[axis];
      } else if (!few) {
        const double bins = along * density.at[axis];
        placed.in_bins.at[axis] = fabs(bins) < kLastBin ? bins : copysign(kLastBin, bins);
      }
    }
    return placed;
  }

  // NOLINTBEGIN(bugprone-signed-bitwise): keys are signed only so that steps may be negative
  /// The least key of the point `id`.
  [[nodiscard]] EDGEWISE_HOST_DEVICE int64_t key_of(int64_t id) const { return id << id_bit; }

  /// The point that a key names.
  [[nodiscard]] EDGEWISE_HOST_DEVICE int64_t id_of(int64_t key) const { return key >> id_bit; }

  /// The image that a key names, in the user's vectors.
  [[nodiscard]] EDGEWISE_HOST_DEVICE Vector image_of(int64_t key) const {
    Vector image{};
    int end = id_bit;
    for (int axis = 0; axis < kAxes; ++axis) {
      const int64_t bits = (key & ((int64_t{1} << end) - 1)) >> first_bits[axis];
      image.at[axis] = static_cast<double>(bits - biases[axis]);
      end = first_bits[axis];
    }
    return image;
  }

 private:
  EDGEWISE_HOST_DEVICE void read_cell(const RadiusProblem& problem, int64_t set) {
    const int64_t size = problem.size;
    const int64_t cell = problem.has_many_cells ? set * size * size : 0;
    const int64_t flags = problem.has_many_flags ? set * size : 0;
    lattice = {};
    for (int axis = 0; problem.cells != nullptr && axis < size; ++axis) {
      lattice.is_periodic[axis] =
          problem.periodic.data == nullptr || id_at(problem.periodic, flags + axis) != 0;
      for (int i = 0; lattice.is_periodic[axis] && i < size; ++i) {
        lattice.given[axis].at[i] =
            real_at(problem.cells, problem.has_wide_cells, cell + (axis * size) + i);
      }
    }
  }

  EDGEWISE_HOST_DEVICE void set_reach(const RadiusProblem& problem) {
    double slack = 1e-5 * problem.radius;
    for (const Vector& side : lattice.given) slack += 1e-8 * side.length();
    // Other norms than the Euclidean: 0 counts coordinates, and those above 2 have corners.
    const double corner = problem.p > 2 ? std::numbers::sqrt3 : 1;
    outer = problem.p == 0 ? HUGE_VAL : (problem.radius + slack) * corner;
    const bool is_plain = problem.p == 2 && problem.size <= kAxes && problem.max_neighbors == 0;
    inner = is_plain && slack < problem.radius ? problem.radius - slack : 0;
  }

  /// False if the keys need more bits than there are.
  EDGEWISE_HOST_DEVICE bool lay_out_keys(const Vector& farthest, int64_t count) {
    id_bit = 0;
    for (int axis = kAxes - 1; axis >= 0; --axis) {
      first_bits[axis] = id_bit;
      biases[axis] = static_cast<int64_t>(farthest.at[axis]);
      for (int64_t rest = 2 * biases[axis]; rest > 0; rest /= 2) ++id_bit;
    }
    if (id_bit > 61 || count >= int64_t{1} << (62 - id_bit)) return false;
    home_key = 0;
    for (int axis = 0; axis < kAxes; ++axis) {
      home_key += biases[axis] << first_bits[axis];
      key_steps[axis] = 0;
      for (int to = 0; to < kAxes; ++to) {
        key_steps[axis] +=
            static_cast<int64_t>(lattice.steps[axis].at[to]) * (int64_t{1} << first_bits[to]);
      }
    }
    return true;
  }
  // NOLINTEND(bugprone-signed-bitwise)
};

}  // namespace edgewise
