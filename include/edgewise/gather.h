#pragma once

#include <cstdint>

#include "edgewise/buffer.h"
#include "edgewise/context.h"

namespace edgewise {

/// Copies the rows `ids` of `source`, which has `rows` rows, to `out`. An id out of range gives a
/// row of zeros. On a GPU, `source` may lie in pinned host memory.
void gather_rows(const Context& context, const Buffer& source, std::int64_t rows, const View& ids,
                 const Buffer& out);

}  // namespace edgewise
