#include "edgewise/mean_layer.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "cpu/messages/dense_rows.h"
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
  Scratch scratch;
  const auto room_for = [&](const std::optional<View>& x_grad) {
    return x_grad ? std::optional(scratch.rows(dtype, count, x_grad->width())) : std::nullopt;
  };
  const bool is_shared = std::ranges::any_of(terms, [&](const MeanTermGradients& term) {
    return own.x_grad && term.map.x_grad && own.x_grad->data == term.map.x_grad->data;
  });
  const std::optional<View> near = first_rows(check, own.x_grad, count);
  std::vector<TermGradients> products{{first_rows(check, own.x, count), own.weight,
                                       is_shared ? room_for(near) : near, own.weight_grad}};
  for (const auto& [edges, map, maps_first] : terms) {
    products.push_back(maps_first ? TermGradients{} : map);
    products.back().x_grad = room_for(products.back().x_grad);
  }
  std::vector<TermGradients> wanted;
  std::ranges::copy_if(products, std::back_inserter(wanted), is_wanted);
  linear_gradients(context, grad, wanted, bias_grad);

  for (std::size_t i = 0; i < terms.size(); ++i) {
    const auto& [edges, map, maps_first] = terms[i];
    if (const auto& mean_grad = products[i + 1].x_grad; mean_grad && map.x_grad) {
      spread(context, edges, *mean_grad, *map.x_grad);
    } else if (maps_first && is_wanted(map)) {
      const View sent_grad = scratch.rows(dtype, edges.num_src, grad.width());
      spread(context, edges, grad, sent_grad);
      linear_gradients(context, sent_grad, {&map, 1}, {});
    }
  }
  if (const auto& near_grad = products.front().x_grad; near_grad && own.x_grad) {
    check.matrix("x_grad", own.x_grad, dtype, own.x_grad->rows(), near_grad->width());
    is_shared ? add_to_first_rows(context, *near_grad, *own.x_grad)
              : zero_rows_from(count, *own.x_grad);
  }
}

}  // namespace edgewise
