#pragma once

#include "edgewise/adjacency.h"
#include "edgewise/context.h"
#include "edgewise/message.h"

namespace edgewise {

/// Writes the message of every edge to `out`, in edge-id order. Any format will do.
void sddmm(const Context& context, const Adjacency& adjacency, const Message& message,
           const View& out);

}  // namespace edgewise
