#pragma once

#include <cmath>
#include <cstdint>

#include "ops/host_device.h"

// The geometry of a cell that repeats along some of three axes. Both back ends compile it.
namespace edgewise {

using std::int64_t;

inline constexpr int kAxes = 3;

/// How many cells away from the origin a point may lie. Shifts then are exact in float32.
inline constexpr double kMostCellsAway = 1 << 22;

struct Vector {
  double at[kAxes];

  [[nodiscard]] EDGEWISE_HOST_DEVICE double dot(const Vector& other) const {
    return (at[0] * other.at[0]) + (at[1] * other.at[1]) + (at[2] * other.at[2]);
  }

  [[nodiscard]] EDGEWISE_HOST_DEVICE double length() const { return sqrt(dot(*this)); }

  [[nodiscard]] EDGEWISE_HOST_DEVICE Vector times(double factor) const {
    return {{at[0] * factor, at[1] * factor, at[2] * factor}};
  }

  [[nodiscard]] EDGEWISE_HOST_DEVICE Vector plus(double factor, const Vector& other) const {
    return {{at[0] + (factor * other.at[0]), at[1] + (factor * other.at[1]),
             at[2] + (factor * other.at[2])}};
  }

  [[nodiscard]] EDGEWISE_HOST_DEVICE Vector cross(const Vector& other) const {
    return {{(at[1] * other.at[2]) - (at[2] * other.at[1]),
             (at[2] * other.at[0]) - (at[0] * other.at[2]),
             (at[0] * other.at[1]) - (at[1] * other.at[0])}};
  }
};

EDGEWISE_HOST_DEVICE inline Vector unit_vector(int axis) {
  return {{axis == 0 ? 1.0 : 0.0, axis == 1 ? 1.0 : 0.0, axis == 2 ? 1.0 : 0.0}};
}

struct Lattice {
  bool is_periodic[kAxes];
  /// The user's vectors, and zeros on the other axes.
  Vector given[kAxes];
  /// Short vectors of the same lattice. On the other axes, unit vectors at right angles to them.
  Vector basis[kAxes];
  /// How many of each given vector make a periodic one of the basis.
  Vector steps[kAxes];
  /// A point's products with these are its coordinates in the basis.
  Vector dual[kAxes];

  /// Derives the rest from the first two members. False if the vectors are not independent.
  EDGEWISE_HOST_DEVICE bool complete() {
    for (int axis = 0; axis < kAxes; ++axis) {
      basis[axis] = given[axis];
      steps[axis] = unit_vector(axis);
    }
    add_free_axes();
    const double box = basis[0].length() * basis[1].length() * basis[2].length();
    // Flatter than this, a cell is flat but for the rounding of float32.
    if (const bool has_volume = fabs(volume()) > 1e-7 * box; !has_volume) return false;
    reduce();
    for (int axis = 0; axis < kAxes; ++axis) {
      dual[axis] = basis[(axis + 1) % kAxes].cross(basis[(axis + 2) % kAxes]).times(1 / volume());
    }
    return true;
  }

 private:
  [[nodiscard]] EDGEWISE_HOST_DEVICE double volume() const {
    return basis[0].dot(basis[1].cross(basis[2]));
  }

  EDGEWISE_HOST_DEVICE void add_free_axes() {
    Vector taken[kAxes] = {};  // of length 1, and at right angles to each other
    int count = 0;
    const auto remainder = [&](Vector vector) {
      for (int i = 0; i < count; ++i) vector = vector.plus(-vector.dot(taken[i]), taken[i]);
      return vector;
    };
    for (int axis = 0; axis < kAxes; ++axis) {
      if (!is_periodic[axis]) continue;
      const Vector rest = remainder(basis[axis]);
      taken[count++] = rest.times(1 / rest.length());
    }
    // The last go first, so that an axis which the points lack keeps its own direction.
    for (int axis = kAxes - 1; axis >= 0; --axis) {
      if (is_periodic[axis]) continue;
      Vector longest = remainder(unit_vector(axis));
      for (int other = 0; other < kAxes; ++other) {
        const Vector rest = remainder(unit_vector(other));
        if (rest.length() > longest.length()) longest = rest;
      }
      taken[count++] = basis[axis] = longest.times(1 / longest.length());
    }
  }

  /// A sheared cell is thin, and a search would go through many of its images in vain.
  EDGEWISE_HOST_DEVICE void reduce() {
    constexpr int kMostRounds = 100;  // Any basis gives the right pairs, so it may stop early.
    bool has_changed = true;
    for (int turn = 0; has_changed && turn < kMostRounds; ++turn) {
      has_changed = false;
      for (int axis = 0; axis < kAxes; ++axis) {
        if (is_periodic[axis] && shorten(axis)) has_changed = true;
      }
    }
  }

  /// Subtracts the point of the other two vectors' lattice that is nearest to this vector's shadow.
  EDGEWISE_HOST_DEVICE bool shorten(int axis) {
    const int first = (axis + 1) % kAxes;
    const int second = (axis + 2) % kAxes;
    const Vector& a = basis[first];
    const Vector& b = basis[second];
    const Vector normal = a.cross(b);
    const double of_b = round(basis[axis].dot(normal.cross(a)) / normal.dot(normal));
    const double of_a = round(basis[axis].plus(-of_b, b).dot(a) / a.dot(a));
    const double alone_a = round(basis[axis].dot(a) / a.dot(a));
    const double alone_b = round(basis[axis].dot(b) / b.dot(b));
    const double choices[][2] = {{of_a, of_b}, {alone_a, 0}, {0, alone_b}};
    // NOLINTNEXTLINE(readability-use-anyofallof): device code has no standard algorithms
    for (const auto& choice : choices) {
      const Vector shorter = basis[axis].plus(-choice[0], a).plus(-choice[1], b);
      if (shorter.length() < 0.99 * basis[axis].length()) {
        basis[axis] = shorter;
        steps[axis] = steps[axis].plus(-choice[0], steps[first]).plus(-choice[1], steps[second]);
        return true;
      }
    }
    return false;
  }
};

}  // namespace edgewise
