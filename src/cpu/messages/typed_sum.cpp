#include "edgewise/typed_sum.h"

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "cpu/kernels/short_rows.h"
#include "cpu/messages/typed_rows.h"
#include "cpu/runtime/call.h"
#include "cpu/runtime/parallel.h"
#include "cpu/runtime/wide_floats.h"
#include "ops/bisect.h"

namespace edgewise {
namespace cpu {
namespace {

constexpr int64_t kChunkPairs = 96;
// Each task looks up its share of every type, so there are few.
constexpr int64_t kTasksForThread = 4;
// A larger job is cut further, so that a task's rows stay cached and Ctrl-C is noticed.
constexpr int64_t kMostTaskWork = 1 << 25;
constexpr int64_t kSamplesForTask = 64;
// A type with more pairs has the gradient of its matrix summed in parts, by several threads.
constexpr int64_t kLeastPartPairs = 1 << 11;
constexpr int64_t kMostExtraParts = 128;

/// The checked arguments of both ops. The sums of the pairs are the rows of `typed`.
class Pairs {
 public:
  /// `by_node` is (nodes, blocks, out).
  Pairs(const Checker& check, Call& call, const TypedPairs& given, const View& values,
        const View& by_node)
      : fault_(call.fault()), num_nodes_(by_node.rows()) {
    check.require_cpu();
    const DType dtype = wide_float_type(check, "the values", values);
    check.require(values.ndim == 3 && by_node.ndim == 3 && values.shape[1] == by_node.shape[1] &&
                      values.width() > 0 && by_node.width() > 0,
                  "rows must have the shape (rows, blocks, size), with numbers in them.");
    const Neighbours edges = check.structure(given.edges, {Format::kCsc, Format::kCsr});
    rows_ = edges.rows;
    const Neighbours types = check.structure(given.types, {Format::kCsc});
    check.require(types.edge_ids.data == nullptr && types.rows.edges == count(),
                  "the types must list each pair, in order.");
    typed_ = with_checked_offsets(
        check.op, {types, dtype, values.shape[1], values.shape[2], by_node.shape[2]});
    nodes_ = check.ids("nodes", given.nodes, count());
    check.require(nodes_ascend(), "the nodes of each type's pairs must ascend, and be in range.");
    check.require(all_have_edges(), "each pair must have an edge.");
    const bool is_csc = given.edges.format == Format::kCsc;
    const int64_t senders = is_csc ? given.edges.num_src : given.edges.num_dst;
    const void* data = check.matrix("values", values, dtype, senders, values.width());
    sums_ = {dtype,
             rows_.offsets,
             call.source({data, senders, values.width(), false, edges.nodes}, dtype),
             check.matrix("scales", given.scales, dtype, rows_.edges, 1),
             edges.edge_ids,
             rows_.edges};
  }

  [[nodiscard]] const Typed& typed() const { return typed_; }
  [[nodiscard]] int64_t count() const { return rows_.count; }
  [[nodiscard]] int64_t num_types() const { return typed_.types.rows.count; }
  [[nodiscard]] int64_t node(int64_t pair) const { return id_at(nodes_, pair); }
  [[nodiscard]] Range of_type(int64_t type) const {
    return positions(typed_.types.rows, type, fault_);
  }
  [[nodiscard]] int64_t work() const {
    return work_in(rows_, typed_.blocks * typed_.in) + (count() * typed_.row_cost()) +
           (num_nodes_ * typed_.blocks * typed_.out);
  }

  /// The type's pairs whose nodes are among `nodes`.
  [[nodiscard]] Range among(int64_t type, Range nodes) const {
    const Range own = of_type(type);
    const auto first_from = [&](int64_t least) {
      return first_not(own.begin, own.end, [&](int64_t pair) { return node(pair) < least; });
    };
    return {first_from(nodes.begin), first_from(nodes.end)};
  }

  /// Where to cut the nodes into `parts` of about equal work, with both ends.
  [[nodiscard]] std::vector<int64_t> node_cuts(int64_t parts) const {
    const int64_t samples = parts > 1 && count() > 0 ? parts * kSamplesForTask : 0;
    std::vector<int64_t> sampled(samples);
    for (int64_t i = 0; i < samples; ++i) {
      sampled[i] = node(std::min(row_part(rows_, i, samples).begin, count() - 1));
    }
    std::ranges::sort(sampled);
    std::vector<int64_t> cuts{0};
    for (int64_t i = kSamplesForTask; i < samples; i += kSamplesForTask) cuts.push_back(sampled[i]);
    cuts.push_back(num_nodes_);
    return cuts;
  }

  /// The elements from one sum to the next, which are whole lines.
  [[nodiscard]] int64_t stride() const {
    return lines_for(sums_.values.row_bytes) * kMaxVectorBytes / size_of(typed_.dtype);
  }

  /// Memory for a chunk of rows of this `width`, and for a vector after them.
  [[nodiscard]] std::vector<Line> room(int64_t width) const {
    return aligned_bytes((kChunkPairs * width * size_of(typed_.dtype)) + kMaxVectorBytes);
  }

  /// Writes the sums of these `pairs` to `out`.
  void sum(Range pairs, void* out) const {
    with_isa([](auto isa) { return &sum_short_rows<isa.value>; })(sums_, pairs, out, stride());
  }

 private:
  [[nodiscard]] bool nodes_ascend() const {
    bool ascend = true;
    for (int64_t type = 0; type < num_types(); ++type) {
      const Range own = of_type(type);
      int64_t last = -1;
      for (int64_t pair = own.begin; pair < own.end; last = node(pair++)) {
        ascend &= last < node(pair);
      }
      ascend &= last < num_nodes_;
    }
    return ascend;
  }

  [[nodiscard]] bool all_have_edges() const {
    bool have = id_at(rows_.offsets, 0) == 0 && id_at(rows_.offsets, count()) == rows_.edges;
    for (int64_t pair = 0; pair < count(); ++pair) {
      have &= id_at(rows_.offsets, pair) < id_at(rows_.offsets, pair + 1);
    }
    return have;
  }

  Fault fault_;
  int64_t num_nodes_;
  Rows rows_{};
  Typed typed_{};
  Ids nodes_{};
  ShortRows sums_{};
};

/// Writes the results of some `nodes`. Each adds up its types in order, wherever the nodes are cut.
template <class T>
void sum_onto(const Pairs& pairs, const T* packed, T* out, Range nodes) {
  const Typed& typed = pairs.typed();
  const int64_t stride = padded<T>(typed.out);
  const int64_t width = typed.blocks * typed.out;
  std::fill(out + (nodes.begin * width), out + (nodes.end * width), T{0});
  std::vector<Line> memory = pairs.room(pairs.stride());
  T* sums = reinterpret_cast<T*>(memory.data());
  std::array<const void*, kChunkPairs> left{};
  std::array<void*, kChunkPairs> results{};
  for (int64_t type = 0; type < pairs.num_types(); ++type) {
    const Range own = pairs.among(type, nodes);
    for (int64_t first = own.begin; first < own.end; first += kChunkPairs) {
      const int64_t count = std::min(kChunkPairs, own.end - first);
      for (int64_t i = 0; i < count; ++i) prefetch(out, pairs.node(first + i) * width, sizeof(T));
      pairs.sum({first, first + count}, sums);
      for (int64_t block = 0; block < typed.blocks; ++block) {
        for (int64_t i = 0; i < count; ++i) {
          left[i] = sums + (i * pairs.stride()) + (block * typed.in);
          results[i] = out + (pairs.node(first + i) * width) + (block * typed.out);
        }
        const T* matrix = packed + (((type * typed.blocks) + block) * typed.in * stride);
        run_product({.dtype = typed.dtype,
                     .rows = count,
                     .depth = typed.in,
                     .columns = typed.out,
                     .left = {left.data()},
                     .step = 1,
                     .right = matrix,
                     .stride = stride,
                     .out = {results.data()},
                     .addend = {results.data()}});
      }
    }
  }
}

template <class T>
void sum_all(const Context& context, const Pairs& pairs, const T* matrices, bool transposed,
             T* out) {
  const Typed& typed = pairs.typed();
  const int64_t lines = typed.blocks * typed.in;
  std::vector<Line> memory =
      aligned_bytes(pairs.num_types() * lines * padded<T>(typed.out) * int64_t{sizeof(T)});
  T* packed = reinterpret_cast<T*>(memory.data());
  for_ranges(context, pairs.num_types(), lines * typed.out, [&](Range types) {
    for (int64_t type = types.begin; type < types.end; ++type) {
      pack_blocks(typed, matrices + (type * lines * typed.out), transposed,
                  packed + (type * lines * padded<T>(typed.out)));
    }
  });
  const int64_t wanted = context.threads > 1 ? context.threads * kTasksForThread : 1;
  const std::vector<int64_t> cuts =
      pairs.node_cuts(task_count(pairs.work(), std::max(wanted, pairs.work() / kMostTaskWork)));
  parallel_for(context.threads, std::ssize(cuts) - 1,
               [&](int64_t i) { sum_onto(pairs, packed, out, {cuts[i], cuts[i + 1]}); });
}

/// Writes to `out` the sum of the outer products of the pairs `own`.
template <class T>
void sum_outer(const Pairs& pairs, const T* rows, Range own, T* out) {
  const Typed& typed = pairs.typed();
  const int64_t lines = typed.blocks * typed.in;
  const int64_t width = typed.blocks * typed.out;
  std::fill_n(out, lines * typed.out, T{0});
  std::array memory{pairs.room(pairs.stride()), pairs.room(width)};
  T* sums = reinterpret_cast<T*>(memory[0].data());
  T* gathered = reinterpret_cast<T*>(memory[1].data());
  for (int64_t first = own.begin; first < own.end; first += kChunkPairs) {
    const int64_t count = std::min(kChunkPairs, own.end - first);
    for (int64_t i = 0; i < count; ++i) prefetch(rows, pairs.node(first + i) * width, sizeof(T));
    pairs.sum({first, first + count}, sums);
    for (int64_t i = 0; i < count; ++i) {
      std::copy_n(rows + (pairs.node(first + i) * width), width, gathered + (i * width));
    }
    for (int64_t block = 0; block < typed.blocks; ++block) {
      T* totals = out + (block * typed.in * typed.out);
      run_product({.dtype = typed.dtype,
                   .rows = typed.in,
                   .depth = count,
                   .columns = typed.out,
                   .left = {.first = sums + (block * typed.in), .spacing = 1},
                   .step = pairs.stride(),
                   .right = gathered + (block * typed.out),
                   .stride = width,
                   .out = {.first = totals, .spacing = typed.out},
                   .addend = {.first = totals, .spacing = typed.out}});
    }
  }
}

/// The parts of a type are added in order, and do not depend on the thread count.
template <class T>
void sum_all_outer(const Context& context, const Pairs& pairs, const T* rows, T* out) {
  struct Part {
    int64_t type;
    Range pairs;
    std::vector<T> sums;  // empty for a type's first part, which writes to `out`
  };
  const int64_t size = pairs.typed().blocks * pairs.typed().in * pairs.typed().out;
  const int64_t most = std::max(kLeastPartPairs, pairs.count() / kMostExtraParts);
  std::vector<Part> parts;
  for (int64_t type = 0; type < pairs.num_types(); ++type) {
    const Range own = pairs.of_type(type);
    for (int64_t first = own.begin; first < own.end || first == own.begin; first += most) {
      parts.push_back({type,
                       {first, std::min(first + most, own.end)},
                       std::vector<T>(first == own.begin ? 0 : size)});
    }
  }
  const auto threads = static_cast<int>(task_count(pairs.work(), context.threads));
  parallel_for(threads, std::ssize(parts), [&](int64_t index) {
    Part& part = parts[index];
    sum_outer(pairs, rows, part.pairs,
              part.sums.empty() ? out + (part.type * size) : part.sums.data());
  });
  for (const Part& part : parts) {
    for (int64_t i = 0; i < std::ssize(part.sums); ++i) out[(part.type * size) + i] += part.sums[i];
  }
}

}  // namespace
}  // namespace cpu

void typed_sum(const Context& context, const TypedPairs& pairs, const View& values,
               const View& matrices, bool transposed, const View& out) {
  const Checker check{"typed_sum", context};
  cpu::Call call(check.op);
  const cpu::Pairs checked(check, call, pairs, values, out);
  const cpu::Typed& typed = checked.typed();
  const void* factors = check.matrix("matrices", matrices, typed.dtype, checked.num_types(),
                                     typed.blocks * typed.in * typed.out);
  void* results = check.matrix("out", out, typed.dtype, out.rows(), out.width());
  advise_huge_pages(results, out.rows() * out.width() * size_of(typed.dtype));
  cpu::with_wide_float(typed.dtype, [&]<class T>(T) {
    cpu::sum_all(context, checked, static_cast<const T*>(factors), transposed,
                 static_cast<T*>(results));
  });
  call.finish();
}

void typed_sum_outer(const Context& context, const TypedPairs& pairs, const View& values,
                     const View& rows, const View& out) {
  const Checker check{"typed_sum_outer", context};
  cpu::Call call(check.op);
  const cpu::Pairs checked(check, call, pairs, values, rows);
  const cpu::Typed& typed = checked.typed();
  const void* factors = check.matrix("rows", rows, typed.dtype, rows.rows(), rows.width());
  void* results = check.matrix("out", out, typed.dtype, checked.num_types(),
                               typed.blocks * typed.in * typed.out);
  cpu::with_wide_float(typed.dtype, [&]<class T>(T) {
    cpu::sum_all_outer(context, checked, static_cast<const T*>(factors), static_cast<T*>(results));
  });
  call.finish();
}

}  // namespace edgewise
