#include "edgewise/radius.h"

#include "cpu/runtime/wide_floats.h"
#include "ops/backend.h"
#include "ops/lattice.h"
#include "ops/radius_problem.h"

namespace edgewise {
namespace {

bool is_wide(const Checker& check, const char* name, const View& view) {
  return cpu::wide_float_type(check, name, view) == DType::kFloat64;
}

/// Whether there is a row for each set, rather than one for all.
bool is_for_each_set(const Checker& check, const char* name, const View& view, int64_t sets) {
  check.require(view.rows() == 1 || view.rows() == sets, name,
                " must be given once, or for each of the ", sets, " sets, but has the shape ", view,
                '.');
  return view.rows() != 1;
}

RadiusProblem checked_problem(const Checker& check, const RadiusQuery& query) {
  RadiusProblem problem{};
  const View& points = query.points;
  problem.has_wide_points = is_wide(check, "x", points);
  problem.count = points.rows();
  problem.size = points.width();
  problem.points = check.matrix("x", points, points.dtype, problem.count, problem.size);
  problem.sets = query.sizes ? query.sizes->rows() : 1;
  if (query.sizes) problem.sizes = check.ids("segs", *query.sizes, problem.sets);
  if (problem.sets == 0 && problem.count > 0) refuse(check, RadiusFault::kSizes);
  check.require(query.radius > 0 && query.p >= 0, "r must be positive and p not negative.");
  check.require(query.max_neighbors >= 0, "max_neighbors must not be negative.");
  check.require(query.cells || !query.periodic, "pbc needs a cell.");
  if (const auto& cells = query.cells) {
    check.require(query.p == 2 && problem.size >= 1 && problem.size <= kAxes,
                  "a cell needs p=2, and points of 1 to 3 coordinates.");
    problem.has_wide_cells = is_wide(check, "cell", *cells);
    if (cells->ndim == 2 && cells->rows() == problem.size && cells->width() == problem.size) {
      problem.cells = check.matrix("cell", *cells, cells->dtype, problem.size, problem.size);
    } else {
      problem.has_many_cells = is_for_each_set(check, "cell", *cells, problem.sets);
      problem.cells =
          check.matrix("cell", *cells, cells->dtype, cells->rows(), problem.size * problem.size);
    }
  }
  if (const auto& periodic = query.periodic) {
    problem.has_many_flags = is_for_each_set(check, "pbc", *periodic, problem.sets);
    problem.periodic = check.ids("pbc", *periodic, periodic->rows(), problem.size);
  }
  problem.radius = query.radius;
  problem.p = query.p;
  problem.self_loop = query.self_loop;
  problem.max_neighbors = query.max_neighbors;
  problem.with_lengths = query.with_lengths;
  return problem;
}

}  // namespace

void refuse(const Checker& check, RadiusFault fault) {
  using enum RadiusFault;
  check.require(fault != kSizes, "segs must be lengths that add up to the number of points.");
  check.require(fault != kFlatCell,
                "the periodic vectors of a cell must be finite, not zero, and independent of each "
                "other. Mark the directions that do not repeat with pbc.");
  check.require(fault != kTooManyImages,
                "r reaches more than a million images of a cell. Check that r and the cell have "
                "the same unit.");
  check.require(fault != kNotFinite, "x holds NaN or infinite coordinates.");
  check.require(fault != kFarOutside,
                "a point lies more than 4 million cells from the origin. Wrap it into the cell.");
  check.require(fault != kTooManyPairs,
                "r is so much larger than the cell that billions of pairs lie within it. Check "
                "that r and the cell have the same unit.");
}

RadiusPairs allocate_pairs(const Checker& check, const RadiusProblem& problem,
                           const AllocateVector& allocate, int64_t pairs) {
  const auto vector = [&](DType dtype, int64_t count) {
    const View made = allocate(dtype, count);
    check.require(made.rows() * made.width() == count, "an allocated array has the wrong size.");
    void* data = check.matrix("an allocated array", made, dtype, made.rows(), made.width());
    return count > 0 ? data : nullptr;
  };
  const DType real = problem.has_wide_points ? DType::kFloat64 : DType::kFloat32;
  return {static_cast<int64_t*>(vector(DType::kInt64, pairs)),
          static_cast<int64_t*>(vector(DType::kInt64, pairs)),
          vector(real, problem.cells != nullptr ? pairs * problem.size : 0),
          vector(real, problem.with_lengths ? pairs : 0)};
}

void radius_pairs(const Context& context, const RadiusQuery& query,
                  const AllocateVector& allocate) {
  const Checker check{"radius_graph", context};
  const RadiusProblem problem = checked_problem(check, query);
  if (problem.sets == 0) {
    allocate_pairs(check, problem, allocate, 0);
  } else if (!uses_cuda(check)) {
    cpu::radius_pairs(check, problem, allocate);
  } else if constexpr (cuda::kCompiled) {
    cuda::radius_pairs(check, problem, allocate);
  }
}

}  // namespace edgewise
