#pragma once

#include <cstdint>

#include "edgewise/context.h"
#include "edgewise/view.h"

namespace edgewise {

/// Copies `values` to `out`, each times 0 with the chance `rate`, and otherwise times
/// `1 / (1 - rate)`. CPU only.
///
/// The mask depends on `seed` and on the place alone, so the same call gives the gradient.
void dropout(const Context& context, const View& values, double rate, std::uint64_t seed,
             const View& out);

}  // namespace edgewise
