#include <memory>

#include "cpu/messages/backend.h"
#include "cpu/runtime/call.h"
#include "cpu/runtime/isa.h"
#include "cpu/runtime/parallel.h"

namespace edgewise::cpu {
namespace {

// The vector's gradient is summed task by task, so the tasks must not depend on the thread count.
constexpr int64_t kMostBackwardTasks = 128;

int64_t key_width(const AttentionInputs& in) { return in.heads * in.key_size; }
int64_t value_width(const AttentionInputs& in) { return in.heads * in.value_size; }
int64_t edge_cost(const AttentionInputs& in) { return 2 * (key_width(in) + value_width(in)); }

std::vector<Line> make_sums(const AttentionInputs& in) {
  const int64_t elements = 2 * (key_width(in) + value_width(in));
  return aligned_bytes((elements * size_of(accumulator_of(in.dtype))) +
                       (4 * in.heads * kMaxVectorBytes));
}

AttentionSources input_sources(const Context& context, Call& call, const AttentionInputs& in) {
  AttentionSources sources{};
  sources.query = call.source(in.query, in.csc.rows.count, key_width(in), in.dtype);
  sources.key = call.gathered(context, {in.key, in.num_src, key_width(in), false, in.csc.nodes},
                              in.dtype, in.csc.rows.edges);
  sources.value =
      call.gathered(context, {in.value, in.num_src, value_width(in), false, in.csc.nodes}, in.dtype,
                    in.csc.rows.edges);
  sources.vector = call.source(in.vector, 1, key_width(in), in.dtype);
  return sources;
}

}  // namespace

void run(const Context& context, const AttentionProblem& problem) {
  const AttentionInputs& in = problem.inputs;
  const int64_t head_bytes = in.heads * size_of(accumulator_of(in.dtype));
  advise_huge_pages(problem.out, in.csc.rows.count * value_width(in) * size_of(in.dtype));
  advise_huge_pages(problem.stats, in.csc.rows.count * 2 * head_bytes);
  advise_huge_pages(problem.weights, in.csc.rows.edges * head_bytes);
  Call call("attention");
  AttentionSources sources = input_sources(context, call, in);
  sources.bias = call.source(problem.bias, 1, value_width(in), in.dtype);
  const auto kernel = with_isa([](auto isa) { return &attention_rows<isa.value>; });
  for_row_ranges(context, in.csc.rows, edge_cost(in), [&](Range rows) {
    kernel(problem, sources, {make_sums(in).data(), nullptr}, rows);
  });
  call.finish();
}

void run(const Context& context, const AttentionBackwardProblem& problem) {
  const AttentionInputs& in = problem.inputs;
  const DType real = accumulator_of(in.dtype);
  const int64_t num_dst = in.csc.rows.count;
  advise_huge_pages(problem.grad_query, num_dst * key_width(in) * size_of(in.dtype));
  advise_huge_pages(problem.grad_key, in.num_src * key_width(in) * size_of(in.dtype));
  advise_huge_pages(problem.grad_value, in.num_src * value_width(in) * size_of(in.dtype));
  const int64_t summary_width = kSummaryParts * in.heads;
  const int64_t summary_bytes = num_dst * summary_width * size_of(real);
  // Left uninitialised, so that the threads that fill it also fault it in.
  const std::unique_ptr<Line[]> summary(new Line[(summary_bytes / sizeof(Line)) + 1]);
  advise_huge_pages(summary.get(), summary_bytes);

  const int64_t tasks = task_count(work_in(in.csc.rows, edge_cost(in)), kMostBackwardTasks);
  const int64_t share_bytes = in.vector != nullptr ? key_width(in) * size_of(real) : 0;
  std::vector<Line> shares = aligned_bytes(tasks * share_bytes);
  const auto for_each_task = [&](const Rows& rows, const auto& body) {
    parallel_for(context.threads, tasks, [&](int64_t task) {
      std::byte* share = reinterpret_cast<std::byte*>(shares.data()) + (task * share_bytes);
      body(AttentionScratch{make_sums(in).data(), share}, row_part(rows, task, tasks));
    });
  };

  Call call("attention_backward");
  AttentionSources sources = input_sources(context, call, in);
  const Ids destinations = problem.csr.nodes;
  sources.query = call.source(in.query, num_dst, key_width(in), in.dtype, destinations);
  sources.grad_out =
      call.gathered(context, {problem.grad_out, num_dst, value_width(in), false, destinations},
                    in.dtype, in.csc.rows.edges);
  sources.grad_weights = call.source(problem.grad_weights, in.csc.rows.edges, in.heads, real);
  const bool is_additive = in.score == Score::kAdditive && !in.key_is_value &&
                           problem.grad_weights == nullptr && problem.grad_edge_weight == nullptr;
  with_isa([&](auto isa) {
    const auto over_destinations = is_additive ? &additive_destination_gradients<isa.value>
                                               : &attention_destination_gradients<isa.value>;
    const auto over_sources = is_additive ? &additive_source_gradients<isa.value>
                                          : &attention_source_gradients<isa.value>;
    for_each_task(in.csc.rows, [&](AttentionScratch scratch, Range rows) {
      over_destinations(problem, sources, summary.get(), scratch, rows);
    });
    sources.summary = call.source(summary.get(), num_dst, summary_width, real, destinations);
    for_each_task(problem.csr.rows, [&](AttentionScratch scratch, Range rows) {
      over_sources(problem, sources, scratch, rows);
    });
    if (in.vector != nullptr) {
      sum_shares<isa.value>(in.dtype, shares.data(), tasks, key_width(in), problem.grad_vector);
    }
  });
  call.finish();
}

}  // namespace edgewise::cpu
