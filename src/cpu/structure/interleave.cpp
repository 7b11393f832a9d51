#include "edgewise/interleave.h"

#include <algorithm>
#include <cstddef>
#include <vector>

#include "cpu/runtime/parallel.h"
#include "edgewise/system.h"
#include "ops/check.h"

namespace edgewise {
namespace {

/// The byte at which each run starts, and at which the last ends.
std::vector<int64_t> starts_of(const Checker& check, const Runs& runs, int64_t count,
                               int64_t row_bytes) {
  const Ids lengths = check.ids("the lengths", runs.lengths, count);
  check.require(!runs.rows.device.is_cuda(), "the rows must be on the CPU.");
  std::vector<int64_t> starts(count + 1);
  int64_t rows_left = runs.rows.bytes / row_bytes;
  for (int64_t run = 0; run < count; ++run) {
    const int64_t length = id_at(lengths, run);
    check.require(length >= 0 && length <= rows_left, "the lengths do not fit the rows.");
    rows_left -= length;
    starts[run + 1] = starts[run] + (length * row_bytes);
  }
  check.require(starts[count] == runs.rows.bytes, "the lengths do not fit the rows.");
  return starts;
}

}  // namespace

void interleave_runs(const Context& context, const Runs& a, const Runs& b, int64_t row_bytes,
                     const Buffer& out) {
  const Checker check{"interleave_runs", context};
  check.require_cpu();
  check.require(row_bytes > 0, "a row must have a size.");
  check.require(!out.device.is_cuda() && out.bytes == a.rows.bytes + b.rows.bytes,
                "the output must be on the CPU, and have the size of both inputs.");
  const int64_t count = a.lengths.rows();
  const std::vector<int64_t> in_a = starts_of(check, a, count, row_bytes);
  const std::vector<int64_t> in_b = starts_of(check, b, count, row_bytes);
  advise_huge_pages(out.data, out.bytes);
  cpu::for_ranges(context, count, out.bytes / (4 * (count + 1)), [&](cpu::Range runs) {
    const auto* from_a = static_cast<const std::byte*>(a.rows.data);
    const auto* from_b = static_cast<const std::byte*>(b.rows.data);
    std::byte* to = static_cast<std::byte*>(out.data) + in_a[runs.begin] + in_b[runs.begin];
    for (int64_t run = runs.begin; run < runs.end; ++run) {
      to = std::copy(from_a + in_a[run], from_a + in_a[run + 1], to);
      to = std::copy(from_b + in_b[run], from_b + in_b[run + 1], to);
    }
  });
}

void join_pieces(const Context& context, std::span<const Buffer> pieces, const Buffer& out) {
  const Checker check{"join_pieces", context};
  check.require_cpu();
  const int64_t count = std::ssize(pieces);
  std::vector<int64_t> starts(count + 1);
  for (int64_t i = 0; i < count; ++i) {
    check.require(!pieces[i].device.is_cuda() && pieces[i].bytes >= 0,
                  "each piece must be on the CPU, and have a size.");
    starts[i + 1] = starts[i] + pieces[i].bytes;
  }
  check.require(!out.device.is_cuda() && out.bytes == starts[count],
                "the output must be on the CPU, and have the size of all pieces.");
  advise_huge_pages(out.data, out.bytes);
  cpu::for_ranges(context, count, out.bytes / (4 * (count + 1)), [&](cpu::Range range) {
    for (int64_t i = range.begin; i < range.end; ++i) {
      std::copy_n(static_cast<const std::byte*>(pieces[i].data), pieces[i].bytes,
                  static_cast<std::byte*>(out.data) + starts[i]);
    }
  });
}

}  // namespace edgewise
