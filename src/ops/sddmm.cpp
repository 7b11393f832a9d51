#include "edgewise/sddmm.h"

#include "ops/backend.h"
#include "ops/messages.h"

namespace edgewise {

void sddmm(const Context& context, const Adjacency& adjacency, const Message& message,
           const View& out) {
  const Checker check{"sddmm", context, kTakesRowIds};
  const Neighbours structure = check.structure(adjacency);
  const Messages messages = plan_messages(check, adjacency, message);
  const int64_t edges = structure.rows.edges;
  const int64_t width = message_width(messages);
  void* data = check.matrix("out", out, messages.dtype, edges, width);
  if (edges > 0 && width > 0) {
    run(check, SddmmProblem{structure.rows, structure.edge_ids, messages, data});
  }
}

}  // namespace edgewise
