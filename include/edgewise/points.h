#pragma once

#include "edgewise/context.h"

// Euclidean searches among finite float32 or float64 points. They run on the CPU alone.
namespace edgewise {

/// Rows of coordinates, in consecutive sets of `sizes[i]`.
struct PointSets {
  View coordinates;
  View sizes;
};

/// Writes a row of int64 for each query: its nearest points within the set of the same number.
/// With `use_tree`, a k-d tree finds them, and the nearest is first. Otherwise every point is
/// compared, and the row is a heap with the farthest first.
void nearest_points(const Context& context, const PointSets& points, const PointSets& queries,
                    bool use_tree, const View& nearest);

/// For `points` of shape (sets, points, size), completes each row of the int64 `picks`, whose first
/// entry is given: the next pick is always the point that is farthest from all before it.
void farthest_points(const Context& context, const View& points, const View& picks);

}  // namespace edgewise
