#pragma once

#include <cstdint>

#include "edgewise/attention.h"
#include "edgewise/message.h"
#include "edgewise/spmm.h"

// Checked arguments as back ends see them: plain data that can be copied to a GPU. Formats,
// targets and id widths are run-time values here, so that they do not multiply the kernels.
namespace edgewise {

using std::int64_t;

/// An int32 or int64 array. Null stands for 0, 1, 2, ...
struct Ids {
  const void* data;
  bool wide;
};

/// Edges grouped in rows. Null offsets mean COO: positions alone, and no rows.
struct Rows {
  Ids offsets;
  int64_t count;
  int64_t edges;
  Ids nodes = {};               // of the rows; always null on a GPU
  int64_t longest = INT64_MAX;  // a hint
};

/// A matrix with a row for each edge position: row `ids[position]`, or with `at_row` that of the
/// node whose row the position lies in. Absent when `data` is null and `width` is 0.
struct Input {
  const void* data;
  int64_t rows;
  int64_t width;
  bool at_row;
  Ids ids;
};

/// A message as `groups` runs of `inner` elements. Within a run an operand is contiguous or, if
/// scalar, one repeated element. The group number, split by `sizes` (fastest first) and
/// multiplied by an operand's strides, gives where the run starts in that operand's row.
struct Broadcast {
  int64_t groups;
  int64_t inner;
  bool lhs_scalar;
  bool rhs_scalar;
  int ndim;
  int64_t sizes[kMaxDims];
  int64_t lhs_strides[kMaxDims];
  int64_t rhs_strides[kMaxDims];
};

/// With kDot each run is summed to one element, and neither operand is scalar.
struct Messages {
  DType dtype;
  Combine combine;
  Input lhs;
  Input rhs;
  Broadcast broadcast;
};

struct SpmmProblem {
  Rows rows;
  Messages messages;
  Reduce reduce;
  const void* scale;
  const void* addend;
  int64_t addend_stride;  // 0 when all rows share one addend
  void* out;
  void* lhs_winners;
  void* rhs_winners;
  bool wide_winners;
};

/// A sum or mean of rows, each times a factor, along edges in the order of their ids. Without
/// offsets in `rows`, the sender of an edge is in `senders`.
struct PushProblem {
  DType dtype;
  Rows rows;
  Ids senders;
  Ids receivers;
  int64_t num_senders;
  int64_t num_receivers;
  int64_t width;
  const void* values;
  bool has_edge_values;
  const void* factors;  // may be null
  bool has_edge_factors;
  bool has_wide_factors;  // a row of them, and not one number
  bool averages;
  const void* scale;   // may be null
  const void* addend;  // may be null
  int64_t addend_stride;
  void* out;
};

struct ScatterProblem {
  DType dtype;
  const void* values;
  Ids winners;
  Ids columns;
  int64_t rows;
  int64_t width;
  void* out;
  int64_t out_rows;
  int64_t out_width;
  /// The rows in the order in which the CPU takes them. Null for their own.
  Ids order{};
};

struct SddmmProblem {
  Rows rows;
  Ids edge_ids;
  Messages messages;
  void* out;
};

/// Forward when `grad` is absent. Backward, `values` is the softmax.
struct SoftmaxProblem {
  Rows rows;
  DType dtype;
  Input values;
  Input grad;
  void* out;
};

/// One compressed format, with the far end and the id of the edge at each position.
struct Neighbours {
  Rows rows;
  Ids nodes;
  Ids edge_ids;
};

/// What both attention passes read. `value` equals `key` when `key_is_value`.
struct AttentionInputs {
  Neighbours csc;
  int64_t num_src;
  DType dtype;
  Score score;
  int64_t heads;
  int64_t key_size;
  int64_t value_size;
  const void* query;
  const void* key;
  const void* value;
  bool key_is_value;
  const void* vector;
  const void* edge_weight;
  double factor;
  const int64_t* seed;           // null without dropout
  std::uint32_t drop_threshold;  // see dropout.h
  double keep_scale;
};

struct AttentionProblem {
  AttentionInputs inputs;
  const void* bias;
  void* out;
  void* stats;
  void* weights;
};

/// With `key_is_value`, `grad_key` receives both gradients and `grad_value` is null.
struct AttentionBackwardProblem {
  AttentionInputs inputs;
  Neighbours csr;
  const void* stats;
  const void* grad_out;
  const void* grad_weights;
  void* grad_query;
  void* grad_key;
  void* grad_value;
  void* grad_vector;
  void* grad_edge_weight;
};

}  // namespace edgewise
