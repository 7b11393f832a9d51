#include "edgewise/mean_layer.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "cpu/messages/dense_rows.h"
#include "cpu/runtime/jobs.h"
#include "edgewise/convert.h"
#include "edgewise/spmm.h"

namespace edgewise {
namespace {

// Our product begins by copying the weight.
constexpr int64_t kMostWeightsPerRow = 1 << 12;
// About 200 microseconds, of which a better BLAS could save less than one call does.
constexpr int64_t kMostProductsOfAnyCpu = 1 << 24;

/// Uninitialised arrays that last for one call.
class Scratch {
 public:
  View rows(DType dtype, int64_t count, int64_t width = 1) {
    const int64_t lines = cpu::lines_for(count * width * size_of(dtype));
    void* data = arrays_.emplace_back(new cpu::Line[lines]).get();
    return {data, dtype, {}, 2, {count, width}};
  }

 private:
  std::vector<std::unique_ptr<cpu::Line[]>> arrays_;
};

/// The first `count` rows of `all`, which are the destinations'.
View first_rows(const Checker& check, View all, int64_t count) {
  check.require(all.ndim == 2 && all.rows() >= count, "the destinations have too few rows.");
  all.shape[0] = count;
  return all;
}

std::optional<View> first_rows(const Checker& check, const std::optional<View>& all,
                               int64_t count) {
  return all ? std::optional(first_rows(check, *all, count)) : std::nullopt;
}

Adjacency sorted(const Context& context, const Adjacency& edges, Format format, Scratch& scratch) {
  const auto ids = [&](int64_t count) { return scratch.rows(edges.second.dtype, count); };
  const auto with = [&](Format kind, int64_t first) {
    return Adjacency{kind, ids(first), ids(edges.num_edges()), {}, edges.num_src, edges.num_dst};
  };
  const Adjacency coo =
      edges.format == Format::kCoo ? edges : with(Format::kCoo, edges.num_edges());
  if (edges.format != Format::kCoo) expand(context, edges, coo);
  const bool by_source = format == Format::kCsr;
  Adjacency out = with(format, (by_source ? edges.num_src : edges.num_dst) + 1);
  if (!compress(context, coo, out)) out.second = by_source ? coo.second : coo.first;
  return out;
}

/// Writes the mean of the sources' `rows` plus the `addend` to the destinations.
void take_mean(const Context& context, const Adjacency& edges, const View& rows,
               const std::optional<View>& addend, const View& out) {
  const Message message{Combine::kCopy, {rows, Target::kSrc}, {}};
  const SpmmOptions options{{}, addend, {}, {}};
  Scratch scratch;
  if (edges.format == Format::kCsc) {
    spmm(context, edges, message, Reduce::kMean, out, options);
  } else if (!spmm_unsorted(context, edges, message, Reduce::kMean, Target::kDst, out, options)) {
    spmm(context, sorted(context, edges, Format::kCsc, scratch), message, Reduce::kMean, out,
         options);
  }
}

/// The transpose of the mean.
void spread(const Context& context, const Adjacency& edges, const View& rows, const View& out) {
  Scratch scratch;
  const View shares = scratch.rows(rows.dtype, edges.num_dst);
  inverse_degrees(context, edges, false, false, shares);
  const Message message{Combine::kMul, {rows, Target::kDst}, Operand{shares, Target::kDst}};
  if (edges.format == Format::kCsr) {
    spmm(context, edges, message, Reduce::kSum, out);
  } else if (!spmm_unsorted(context, edges, message, Reduce::kSum, Target::kSrc, out)) {
    spmm(context, sorted(context, edges, Format::kCsr, scratch), message, Reduce::kSum, out);
  }
}

void add_to_first_rows(const Context& context, const View& rows, const View& total) {
  cpu::with_wide_float(rows.dtype, [&]<class T>(T) {
    const T* values = static_cast<const T*>(rows.data);
    T* sums = static_cast<T*>(total.data);
    cpu::for_ranges(context, rows.rows(), rows.width(), [&](cpu::Range range) {
      const int64_t end = range.end * rows.width();
      for (int64_t at = range.begin * rows.width(); at < end; ++at) sums[at] += values[at];
    });
  });
}

void zero_rows_from(int64_t first, const View& rows) {
  const int64_t row_bytes = rows.width() * size_of(rows.dtype);
  std::fill_n(static_cast<char*>(rows.data) + (first * row_bytes),
              (rows.rows() - first) * row_bytes, 0);
}

bool is_wanted(const TermGradients& term) { return term.x_grad || term.weight_grad; }

/// The work in the wanted gradients of a map that gives `rows` rows of `out` elements.
int64_t work_in(const TermGradients& map, int64_t rows, int64_t out) {
  const auto width = [](const std::optional<View>& grad) { return grad ? grad->width() : 0; };
  return rows * (width(map.x_grad) + width(map.weight_grad)) * out / cpu::kProductsPerElement;
}

/// The gradients of `map` that pass along the `edges`: all if it came first, or else its rows'.
void pass_back(const Context& context, const View& grad, const MeanTermGradients& term) {
  const auto& [edges, map, maps_first] = term;
  Scratch scratch;
  if (maps_first) {
    const View sent_grad = scratch.rows(grad.dtype, edges.num_src, grad.width());
    spread(context, edges, grad, sent_grad);
    linear_gradients(context, sent_grad, {&map, 1}, {});
  } else if (map.x_grad) {
    const View mean_grad = scratch.rows(grad.dtype, grad.rows(), map.x_grad->width());
    const TermGradients of_mean{{}, map.weight, mean_grad, {}};
    linear_gradients(context, grad, {&of_mean, 1}, {});
    spread(context, edges, mean_grad, *map.x_grad);
  }
}

/// `pass_back`, whose arguments must outlive the result.
cpu::Job job_for(const View& grad, const MeanTermGradients& term) {
  const auto& [edges, map, maps_first] = term;
  const int64_t products = maps_first
                               ? work_in(map, edges.num_src, grad.width())
                               : work_in({{}, {}, map.x_grad, {}}, grad.rows(), grad.width());
  const int64_t width = !maps_first && map.x_grad ? map.x_grad->width() : grad.width();
  const int64_t sums = (edges.num_edges() + edges.num_src) * width;
  const int64_t serial = edges.format == Format::kCsr ? 0 : sums;
  return {products + sums - serial, serial,
          [&](const Context& context) { pass_back(context, grad, term); }};
}

}  // namespace

bool suits_mean_layer(int64_t rows, int64_t in, int64_t out) {
  if (std::min({rows, in, out}) < 1 || in > rows * kMostWeightsPerRow / out) return false;
  const bool is_small = in <= kMostProductsOfAnyCpu / rows / out;
  return suits_linear(in, out) || (is_small && current_isa() != Isa::kBaseline);
}

void mean_layer(const Context& context, const LinearTerm& own, const std::optional<View>& bias,
                std::span<const MeanTerm> terms, const View& out) {
  const Checker check{"mean_layer", context};
  const DType dtype = cpu::type_of_rows(check, out);
  std::vector<LinearTerm> products{{first_rows(check, own.x, out.rows()), own.weight}};
  for (const auto& [edges, map, mean] : terms) {
    if (!mean) continue;
    take_mean(context, edges, map.x, {}, *mean);
    products.push_back({*mean, map.weight});
  }
  // A sum cannot add to its own output, so those after the products take turns with a spare one.
  Scratch scratch;
  const auto later = std::ssize(terms) + 1 - std::ssize(products);
  View total = out;
  View spare = scratch.rows(dtype, later > 0 ? out.rows() : 0, out.width());
  if (later % 2 == 1) std::swap(total, spare);
  linear(context, products, bias, total);
  for (const auto& [edges, map, mean] : terms) {
    if (mean) continue;
    const View sent = scratch.rows(dtype, map.x.rows(), out.width());
    linear(context, {&map, 1}, {}, sent);
    take_mean(context, edges, sent, total, spare);
    std::swap(total, spare);
  }
}

void mean_layer_gradients(const Context& context, const View& grad, const TermGradients& own,
                          std::span<const MeanTermGradients> terms,
                          const std::optional<View>& bias_grad) {
  const Checker check{"mean_layer_gradients", context};
  const DType dtype = cpu::type_of_rows(check, grad);
  const int64_t count = grad.rows();
  const bool is_shared = std::ranges::any_of(terms, [&](const MeanTermGradients& term) {
    return own.x_grad && term.map.x_grad && own.x_grad->data == term.map.x_grad->data;
  });
  Scratch scratch;
  TermGradients near{first_rows(check, own.x, count), own.weight,
                     first_rows(check, own.x_grad, count), own.weight_grad};
  if (own.x_grad) {
    check.matrix("x_grad", own.x_grad, dtype, own.x_grad->rows(), own.x_grad->width());
    if (is_shared) near.x_grad = scratch.rows(dtype, count, own.x_grad->width());
  }
  // What does not pass along an edge takes one pass over `grad`.
  std::vector<TermGradients> direct;
  std::vector<cpu::Job> jobs;
  if (is_wanted(near)) direct.push_back(near);
  for (const MeanTermGradients& term : terms) {
    const auto& [edges, map, maps_first] = term;
    if (maps_first ? is_wanted(map) : map.x_grad.has_value()) jobs.push_back(job_for(grad, term));
    if (!maps_first && map.weight_grad) direct.push_back({map.x, {}, {}, map.weight_grad});
  }
  int64_t work = 0;
  for (const TermGradients& map : direct) work += work_in(map, count, grad.width());
  jobs.push_back({work, 0, [&](const Context& given) {
                    linear_gradients(given, grad, direct, bias_grad);
                    if (own.x_grad && !is_shared) zero_rows_from(count, *own.x_grad);
                  }});
  cpu::run_jobs(context, std::move(jobs));
  if (is_shared && near.x_grad && own.x_grad) add_to_first_rows(context, *near.x_grad, *own.x_grad);
}

}  // namespace edgewise
