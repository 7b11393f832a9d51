#pragma once

#include <cstdint>
#include <optional>

#include "edgewise/context.h"

namespace edgewise {

/// Writes a label for each of `ids`, which lie below `bound`, to `labels`; both may be one array.
/// The label is the id's first position in `known`. Other ids get -1 if `unique` is absent, and
/// otherwise the next free label when they first appear. `unique` then receives the id of each
/// label, and needs room for `known` and for the lesser of `bound` and the number of ids.
///
/// Returns the number of labels. The cost does not grow with `bound`. It runs on the CPU alone.
std::int64_t relabel(const Context& context, std::int64_t bound, const View& known, const View& ids,
                     const View& labels, const std::optional<View>& unique);

}  // namespace edgewise
