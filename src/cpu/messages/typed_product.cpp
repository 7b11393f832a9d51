#include <algorithm>
#include <array>
#include <vector>

#include "cpu/messages/typed_rows.h"
#include "cpu/runtime/call.h"
#include "cpu/runtime/parallel.h"

namespace edgewise::cpu {
namespace {

constexpr int64_t kChunkRows = 96;

/// Asks for `count` of the `rows` of a matrix. The products would wait for each line in its turn.
template <class T>
void fetch_rows(const T* matrix, int64_t width, const int64_t* rows, int64_t count) {
  constexpr int64_t kLine = kMaxVectorBytes / sizeof(T);
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t at = 0; at < width; at += kLine)
      prefetch(matrix, (rows[i] * width) + at, sizeof(T));
  }
}

/// The products of the rows at the positions `range`, which may span several types.
template <class T>
void multiply_range(const Typed& typed, const T* a, const T* matrices, bool transposed, T* out,
                    Range range, Fault fault) {
  const int64_t stride = padded<T>(typed.out);
  std::vector<Line> memory = aligned_bytes(typed.blocks * typed.in * stride * size_of(typed.dtype));
  T* packed = reinterpret_cast<T*>(memory.data());
  std::array<int64_t, kChunkRows> rows{};
  std::array<const void*, kChunkRows> left{};
  std::array<void*, kChunkRows> results{};
  for (int64_t type = 0; type < typed.types.rows.count; ++type) {
    const Range own = positions(typed.types.rows, type, fault);
    const int64_t begin = std::max(own.begin, range.begin);
    const int64_t end = std::min(own.end, range.end);
    if (begin >= end) continue;
    pack_blocks(typed, matrices + (type * typed.blocks * typed.in * typed.out), transposed, packed);
    for (int64_t first = begin; first < end; first += kChunkRows) {
      const int64_t count = std::min(kChunkRows, end - first);
      for (int64_t i = 0; i < count; ++i) rows[i] = typed.row_at(first + i, fault);
      fetch_rows(a, typed.blocks * typed.in, rows.data(), count);
      fetch_rows(out, typed.blocks * typed.out, rows.data(), count);
      for (int64_t block = 0; block < typed.blocks; ++block) {
        for (int64_t i = 0; i < count; ++i) {
          left[i] = a + (((rows[i] * typed.blocks) + block) * typed.in);
          results[i] = out + (((rows[i] * typed.blocks) + block) * typed.out);
        }
        run_product({.dtype = typed.dtype,
                     .rows = count,
                     .depth = typed.in,
                     .columns = typed.out,
                     .left = {left.data()},
                     .step = 1,
                     .right = packed + (block * typed.in * stride),
                     .stride = stride,
                     .out = {results.data()}});
      }
    }
  }
}

/// Of one type's sums, the rows `lines` of each block.
struct OuterTask {
  int64_t type;
  Range lines;
};

/// A type with much of the work is shared by its lines, so each sum keeps one order.
std::vector<OuterTask> outer_tasks(const Typed& typed, int threads, Fault fault) {
  std::vector<OuterTask> tasks;
  const Rows& rows = typed.types.rows;
  for (int64_t type = 0; type < rows.count; ++type) {
    const Range own = positions(rows, type, fault);
    const int64_t share = (own.end - own.begin) * threads / std::max<int64_t>(rows.edges, 1);
    const int64_t parts = std::clamp<int64_t>(share, 1, std::max<int64_t>(typed.in / 6, 1));
    for (int64_t i = 0; i < parts; ++i) tasks.push_back({type, even_part(typed.in, i, parts)});
  }
  return tasks;
}

template <class T>
void add_outer(const Typed& typed, const T* a, const T* b, T* out, OuterTask task, Fault fault) {
  const Range own = positions(typed.types.rows, task.type, fault);
  const int64_t a_width = typed.blocks * typed.in;
  const int64_t b_width = typed.blocks * typed.out;
  // The last block's vectors reach past the end of a row.
  const int64_t stride = b_width - typed.out + padded<T>(typed.out);
  const int64_t lines = task.lines.end - task.lines.begin;
  const int64_t most = std::clamp<int64_t>(own.end - own.begin, 1, kChunkRows);
  std::vector<Line> memory = aligned_bytes(most * (stride + a_width) * size_of(typed.dtype));
  T* packed_b = reinterpret_cast<T*>(memory.data());
  T* packed_a = packed_b + (most * stride);
  std::array<int64_t, kChunkRows> rows{};
  // A type without rows takes one turn too, which writes its zeros.
  for (int64_t first = own.begin; first < own.end || first == own.begin; first += kChunkRows) {
    const int64_t count = std::min(kChunkRows, own.end - first);
    for (int64_t i = 0; i < count; ++i) rows[i] = typed.row_at(first + i, fault);
    fetch_rows(a, a_width, rows.data(), count);
    fetch_rows(b, b_width, rows.data(), count);
    for (int64_t i = 0; i < count; ++i) {
      std::copy_n(a + (rows[i] * a_width), a_width, packed_a + (i * a_width));
      std::copy_n(b + (rows[i] * b_width), b_width, packed_b + (i * stride));
    }
    for (int64_t block = 0; block < typed.blocks; ++block) {
      const int64_t line = (((task.type * typed.blocks) + block) * typed.in) + task.lines.begin;
      T* totals = out + (line * typed.out);
      const Starts<const void> earlier{.first = totals, .spacing = typed.out};
      run_product(
          {.dtype = typed.dtype,
           .rows = lines,
           .depth = count,
           .columns = typed.out,
           .left = {.first = packed_a + (block * typed.in) + task.lines.begin, .spacing = 1},
           .step = a_width,
           .right = packed_b + (block * typed.out),
           .stride = stride,
           .out = {.first = totals, .spacing = typed.out},
           .addend = first > own.begin ? earlier : Starts<const void>{}});
    }
  }
}

}  // namespace

void run(const Context& context, const TypedProductProblem& problem) {
  const Typed typed = with_checked_offsets("typed_product", problem.rows);
  advise_huge_pages(problem.out,
                    typed.types.rows.edges * typed.blocks * typed.out * size_of(typed.dtype));
  Call call("typed_product");
  with_wide_float(typed.dtype, [&]<class T>(T) {
    for_ranges(context, typed.types.rows.edges, typed.row_cost(), [&](Range range) {
      multiply_range(typed, static_cast<const T*>(problem.a),
                     static_cast<const T*>(problem.matrices), problem.transposed,
                     static_cast<T*>(problem.out), range, call.fault());
    });
  });
  call.finish();
}

void run(const Context& context, const TypedOuterProblem& problem) {
  const Typed typed = with_checked_offsets("typed_outer", problem.rows);
  Call call("typed_outer");
  const int64_t work = (typed.types.rows.edges + typed.types.rows.count) * typed.row_cost();
  const auto threads = static_cast<int>(task_count(work, context.threads));
  const std::vector<OuterTask> tasks = outer_tasks(typed, threads, call.fault());
  with_wide_float(typed.dtype, [&]<class T>(T) {
    parallel_for(threads, std::ssize(tasks), [&](int64_t index) {
      add_outer(typed, static_cast<const T*>(problem.a), static_cast<const T*>(problem.b),
                static_cast<T*>(problem.out), tasks[index], call.fault());
    });
  });
  call.finish();
}

}  // namespace edgewise::cpu
