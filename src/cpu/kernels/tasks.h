#pragma once

#include "cpu/messages/window.h"
#include "cpu/runtime/prefetch.h"
#include "edgewise/system.h"
#include "ops/problem.h"

// The leaf loops, each compiled once per instruction set. Their files use nothing with external
// linkage but these entry points: a shared inline function compiled there for AVX-512 could be
// the copy that the linker keeps for every caller.
namespace edgewise::cpu {

struct GroupStart {
  int64_t lhs;
  int64_t rhs;
};

struct Operands {
  Source lhs;
  Source rhs;
  const GroupStart* starts;
};

/// Of the tiles of columns, numbered from 0, those that leave `index` when divided by `count`.
struct Share {
  int index;
  int count;
};

/// The rows of the lhs are prefetched into `cache`.
template <Isa>
void spmm_rows(const SpmmProblem& problem, const Operands& operands, const Source& addend,
               Range rows, Share share, Cache cache);

/// The same for copies or products of single numbers, without winners or `at_row`.
template <Isa>
void spmv_rows(const SpmmProblem& problem, const Operands& operands, Range rows);

/// `counts` is a 0 for each row of the output. Returns false where the sums would not be those of
/// `spmm_rows` to the last bit. `spare` has room for kMostSpareBytes of each row.
template <Isa>
bool push_rows(const PushProblem& problem, std::int32_t* counts, void* spare, Fault fault);
inline constexpr int64_t kMostSpareBytes = 2 * kMaxVectorBytes;

/// For COO, `rows` is a range of positions.
template <Isa>
void sddmm_rows(const SddmmProblem& problem, const Operands& operands, const Source& out,
                Range rows);

inline constexpr int64_t kSoftmaxBatch = 256;

/// Forward, `scratch` has room for each edge of the longest row, for kSoftmaxBatch more, and for
/// two vectors. An edge takes a vector, or twice its width in accumulators if that is less.
template <Isa>
void softmax_rows(const SoftmaxProblem& problem, const Source& values, const Source& grad,
                  const Source& out, void* scratch, Range rows);

/// Without `problem.columns`, the rows of the output begin with the first of these `columns`.
/// Returns whether every winner and column was in range.
template <Isa>
bool scatter_columns(const ScatterProblem& problem, Range columns);

struct AttentionSources {
  Source query;
  Source key;
  Source value;
  Source vector;
  Source bias;
  Source grad_out;
  Source grad_weights;
  Source summary;
};

/// Between the backward passes each destination keeps these, each with one value per head, side
/// by side so that an edge finds them in one place.
enum SummaryPart : std::uint8_t { kLargest, kReciprocal, kDelta, kAdditiveQuery, kSummaryParts };

/// Memory of one attention task. `sums` has room for two rows of keys and two of values, each with
/// its heads padded to whole vectors. `grad_vector` is this task's share, laid out as the vector.
struct AttentionScratch {
  void* sums;
  void* grad_vector;
};

template <Isa>
void attention_rows(const AttentionProblem& problem, const AttentionSources& sources,
                    AttentionScratch scratch, Range rows);

template <Isa>
void attention_destination_gradients(const AttentionBackwardProblem& problem,
                                     const AttentionSources& sources, void* summary,
                                     AttentionScratch scratch, Range rows);

template <Isa>
void attention_source_gradients(const AttentionBackwardProblem& problem,
                                const AttentionSources& sources, AttentionScratch scratch,
                                Range rows);

// The same two for an additive score and a value of its own, where no gradient, given or wanted,
// has a row for each edge.

template <Isa>
void additive_destination_gradients(const AttentionBackwardProblem& problem,
                                    const AttentionSources& sources, void* summary,
                                    AttentionScratch scratch, Range rows);

template <Isa>
void additive_source_gradients(const AttentionBackwardProblem& problem,
                               const AttentionSources& sources, AttentionScratch scratch,
                               Range rows);

/// Adds up `count` rows of `width` accumulators, in order, and stores the sum as `dtype`.
template <Isa>
void sum_shares(DType dtype, const void* shares, int64_t count, int64_t width, void* out);

}  // namespace edgewise::cpu
