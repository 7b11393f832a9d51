#include "cuda/reduce.cuh"
#include "ops/typed_problem.h"

// Products of rows with the matrix of their type. The types are cut in pieces as a graph's rows
// are, so that a frequent one is shared as a hub is. A warp computes a square of the result.
namespace edgewise::cuda {
namespace {

constexpr int kWarpBits = 5;
constexpr int kSide = kWarp;
/// Each lane holds this many lines by this many columns of the square.
constexpr int kLines = 8;
constexpr int kColumns = 4;
constexpr int kLanesAcross = kSide / kColumns;
constexpr int kLanesDown = kSide / kLines;

/// One lane's share of a square. Past the ends the last line and column repeat, so that loads
/// need no branches.
template <class T>
class Square {
 public:
  /// The square starts at (`top`, `left`) in a matrix of `height` by `width`.
  __device__ Square(int lane, int top, int left, int height, int width)
      : top_(top + (lane / kLanesAcross)),
        left_(left + (lane % kLanesAcross)),
        height_(height),
        width_(width) {}

  [[nodiscard]] __device__ int line(int i) const { return min(top_ + i * kLanesDown, height_ - 1); }
  [[nodiscard]] __device__ int column(int j) const {
    return min(left_ + j * kLanesAcross, width_ - 1);
  }

  /// Adds the outer product of `of_line(i)` and `of_column(j)`.
  template <class OfLine, class OfColumn>
  __device__ void add(const OfLine& of_line, const OfColumn& of_column) {
    Array<Wide<T>, kColumns> across;
#pragma unroll
    for (int j = 0; j < kColumns; ++j) across[j] = widen(of_column(j));
#pragma unroll
    for (int i = 0; i < kLines; ++i) {
      const Wide<T> down = widen(of_line(i));
#pragma unroll
      for (int j = 0; j < kColumns; ++j) sums_[i][j] += down * across[j];
    }
  }

  /// Calls `write(i, column, sum)` for what lies within the matrix.
  template <class Write>
  __device__ void store(const Write& write) const {
#pragma unroll
    for (int i = 0; i < kLines; ++i) {
#pragma unroll
      for (int j = 0; j < kColumns; ++j) {
        if (top_ + i * kLanesDown < height_ && left_ + j * kLanesAcross < width_) {
          write(i, column(j), sums_[i][j]);
        }
      }
    }
  }

 private:
  int top_;
  int left_;
  int height_;
  int width_;
  Array<Array<Wide<T>, kColumns>, kLines> sums_{};
};

/// The blocks of one matrix, with sizes that fit an int.
struct Shape {
  int blocks;
  int in;
  int out;

  Shape(const Launcher& launcher, const TypedRows& rows)
      : blocks(launcher.narrow_width(rows.blocks)),
        in(launcher.narrow_width(rows.in)),
        out(launcher.narrow_width(rows.out)) {
    static_cast<void>(launcher.narrow_width(rows.blocks * rows.in * rows.out));
  }

  [[nodiscard]] __host__ __device__ int squares_across() const { return divide_up(out, kSide); }
  [[nodiscard]] __host__ __device__ int squares_down() const { return divide_up(in, kSide); }
};

/// A tile is 32 columns of one block.
template <class T>
struct Multiply {
  [[maybe_unused]] static constexpr int kRegisters = 192;

  Pieces pieces;
  Shape shape;
  TypedProductProblem problem;

  __device__ void operator()() const {
    const Piece piece = pieces.mine();
    if (piece.tile >= pieces.tiles) return;
    const int block = piece.tile / shape.squares_across();
    const int left = piece.tile % shape.squares_across() * kSide;
    const T* matrix = static_cast<const T*>(problem.matrices) +
                      (piece.row * shape.blocks + block) * shape.in * shape.out;
    const int line_step = problem.transposed ? 1 : shape.out;
    const int column_step = problem.transposed ? shape.in : 1;
    for (int top = 0; top < piece.count; top += kSide) {
      Square<T> square(piece.lane, top, left, piece.count, shape.out);
      const auto place_of = [&](int i) {
        return id_at(problem.rows.types.edge_ids, piece.begin + square.line(i)) * shape.blocks +
               block;
      };
      Array<const T*, kLines> rows;
#pragma unroll
      for (int i = 0; i < kLines; ++i) {
        rows[i] = static_cast<const T*>(problem.a) + place_of(i) * shape.in;
      }
#pragma unroll 2
      for (int k = 0; k < shape.in; ++k) {
        square.add([&](int i) { return rows[i][k]; },
                   [&](int j) { return matrix[k * line_step + square.column(j) * column_step]; });
      }
      square.store([&](int i, int column, Wide<T> sum) {
        static_cast<T*>(problem.out)[place_of(i) * shape.out + column] = narrow<T>(sum);
      });
    }
  }
};

/// Writes the matrix of a type whose pieces have been merged.
template <class T>
struct MatrixOutput {
  using Partial = Sum<Wide<T>>;

  T* out;

  __device__ void finish(Row type, int /*group*/, const Columns<1, false>& columns,
                         const Array<Partial, 1>& sums) const {
    out[type.index * columns.end + columns.first] = narrow<T>(sums[0].value);
  }
};

/// A tile is a square of one block.
template <class T>
struct SumOuterProducts {
  [[maybe_unused]] static constexpr int kRegisters = sizeof(T) == 8 ? 192 : 128;

  Pieces pieces;
  Layout layout;
  Shape shape;
  TypedOuterProblem problem;

  __device__ void operator()() const {
    const Piece piece = pieces.mine();
    if (piece.tile >= pieces.tiles || !piece.active) return;
    const int band = piece.tile / shape.squares_across();
    const int block = band / shape.squares_down();
    Square<T> square(piece.lane, band % shape.squares_down() * kSide,
                     piece.tile % shape.squares_across() * kSide, shape.in, shape.out);
#pragma unroll 2
    for (int k = 0; k < piece.count; ++k) {
      const int64_t place =
          id_at(problem.rows.types.edge_ids, piece.begin + k) * shape.blocks + block;
      const T* a = static_cast<const T*>(problem.a) + place * shape.in;
      const T* b = static_cast<const T*>(problem.b) + place * shape.out;
      square.add([&](int i) { return a[square.line(i)]; },
                 [&](int j) { return b[square.column(j)]; });
    }
    square.store([&](int i, int column, Wide<T> sum) {
      const int at = (block * shape.in + square.line(i)) * shape.out + column;
      if (piece.of_hub) {
        partials_of<Sum<Wide<T>>>(pieces, layout, piece.team, 0)[at].value = sum;
      } else {
        static_cast<T*>(problem.out)[piece.row * layout.size + at] = narrow<T>(sum);
      }
    });
  }
};

}  // namespace

void run(const Context& context, const TypedProductProblem& problem) {
  const Launcher launcher("typed_product", context);
  const Shape shape(launcher, problem.rows);
  const int tiles = shape.blocks * shape.squares_across();
  if (tiles == 0) return;
  const Pieces pieces = cut_rows(launcher, problem.rows.types.rows, kWarpBits, tiles);
  with_float_type(problem.rows.dtype, [&](auto type) {
    launcher.launch(pieces.grid(), Multiply<decltype(type)>{pieces, shape, problem});
  });
}

void run(const Context& context, const TypedOuterProblem& problem) {
  const Launcher launcher("typed_outer", context);
  const Shape shape(launcher, problem.rows);
  const int tiles = shape.blocks * shape.squares_down() * shape.squares_across();
  if (tiles == 0) return;
  const Layout layout(1, shape.blocks * shape.in * shape.out, 1, false);
  with_float_type(problem.rows.dtype, [&](auto type) {
    using T = decltype(type);
    const Pieces pieces = cut_rows(launcher, problem.rows.types.rows, kWarpBits, tiles,
                                   sizeof(Wide<T>) * layout.size);
    launcher.launch(pieces.grid(), SumOuterProducts<T>{pieces, layout, shape, problem});
    merge_hubs(launcher, pieces, layout, MatrixOutput<T>{static_cast<T*>(problem.out)});
  });
}

}  // namespace edgewise::cuda
