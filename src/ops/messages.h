#pragma once

#include "edgewise/adjacency.h"
#include "edgewise/message.h"
#include "ops/check.h"

namespace edgewise {

/// Checks the operands, resolves their targets against the format and plans the broadcast.
Messages plan_messages(const Checker& check, const Adjacency& adjacency, const Message& message);

/// The number of elements in one message.
inline int64_t message_width(const Messages& messages) {
  return messages.broadcast.groups *
         (messages.combine == Combine::kDot ? 1 : messages.broadcast.inner);
}

}  // namespace edgewise
