#pragma once

#include <cstdint>

#include "edgewise/radius.h"
#include "ops/check.h"

namespace edgewise {

/// What a search can find wrong with the values that it was given. The lowest is reported.
enum class RadiusFault : std::uint8_t {
  kSizes,
  kFlatCell,
  kTooManyImages,
  kNotFinite,
  kFarOutside,
  kTooManyPairs,
  kNone,
};

/// A RadiusQuery whose shapes have been checked. Absent arrays are null.
struct RadiusProblem {
  const void* points;
  bool has_wide_points;
  int64_t count;
  int64_t size;
  Ids sizes;
  int64_t sets;
  const void* cells;
  bool has_wide_cells;
  bool has_many_cells;
  Ids periodic;
  bool has_many_flags;
  double radius;
  double p;
  bool self_loop;
  int64_t max_neighbors;
  bool with_lengths;
};

/// The outputs, as in edgewise/radius.h. Those that are not wanted are null.
struct RadiusPairs {
  int64_t* sources;
  int64_t* destinations;
  void* shifts;
  void* lengths;
};

/// Throws, unless the fault is kNone.
void refuse(const Checker& check, RadiusFault fault);

RadiusPairs allocate_pairs(const Checker& check, const RadiusProblem& problem,
                           const AllocateVector& allocate, int64_t pairs);

namespace cpu {
void radius_pairs(const Checker& check, const RadiusProblem& problem,
                  const AllocateVector& allocate);
}  // namespace cpu

namespace cuda {
void radius_pairs(const Checker& check, const RadiusProblem& problem,
                  const AllocateVector& allocate);
}  // namespace cuda

}  // namespace edgewise
