#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "edgewise/adjacency.h"

// DGL's graph and tensor files, with the addition that docs/formats.md describes. Every failure is
// an Error that names the file. No type here depends on libstdc++'s choice of string ABI.
namespace edgewise::io {

/// The element types that a file can hold. Files store these numbers, so new ones go last.
enum class Element : std::uint8_t {
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  kComplex32,
  kComplex64,
  kComplex128,
  kFloat8E4M3Fn,
  kFloat8E4M3FnUz,
  kFloat8E5M2,
  kFloat8E5M2FnUz,
  kFloat8E8M0FnU,
};

/// The caller's CPU memory, and a number by which the caller can find its owner again.
struct Memory {
  void* data = nullptr;
  std::size_t handle = 0;
};

/// Returns room for a contiguous array, aligned for its elements. It is called on the calling
/// thread, and only for arrays whose bytes are in the file. The caller owns the memory.
using Allocate = std::function<Memory(Element element, std::span<const std::int64_t> shape)>;

/// A contiguous row-major array. Writers ignore the handle.
struct Array {
  Memory memory;
  Element element = Element::kInt64;
  std::span<const std::int64_t> shape;
};

struct NamedArray {
  std::string_view name;
  Array array;
};

/// A relation in one format. The arrays mean what they do in Adjacency.
struct Layout {
  Format format = Format::kCoo;
  Array first;
  Array second;
  std::optional<Array> edge_ids;
};

/// The nodes or the edges of one type.
struct Rows {
  std::string_view name;
  std::int64_t count = 0;
  std::span<const NamedArray> features;
  /// In a batch: how many of the rows each graph has.
  std::optional<Array> batch_counts;
  /// In a batch whose graphs' rows do not follow one another: the graph of each row.
  std::optional<Array> batch_owners;
};

/// The bit of a format in `Relation::allowed`.
constexpr unsigned bit_of(Format format) { return 1U << static_cast<unsigned>(format); }
inline constexpr unsigned kAllFormats = 7;

struct Relation {
  Rows edges;
  /// Positions in `Graph::nodes`.
  std::int64_t src_type = 0;
  std::int64_t dst_type = 0;
  /// One to three formats of the same edges. A reader puts first one whose rows have an order of
  /// their own, which could not be made again from the others.
  std::span<const Layout> layouts;
  /// The formats that the graph may keep.
  unsigned allowed = kAllFormats;
};

/// All ids and batch sizes are int32, or all are int64. A reader has checked every one of them,
/// and the number of rows of every feature. A writer trusts them.
struct Graph {
  std::span<const Rows> nodes;
  std::span<const Relation> relations;
  /// In a block: how many of the node types, from the first, are sources.
  std::optional<std::int64_t> num_src_types;
};

/// Reads a file of `save_graphs`, in version 1 or 2, or one of `save_tensors`. The spans and names
/// of a result last until the next call. One thread may use a reader at a time.
class Reader {
 public:
  enum class Kind : std::uint8_t { kGraphs, kTensors };

  Reader(std::string_view path, Kind kind, Allocate allocate, int threads = 1);
  ~Reader();

  [[nodiscard]] std::int64_t num_graphs() const;
  /// Reads one graph, and none of the others.
  Graph graph(std::int64_t index);
  /// The labels of a graph file, or the contents of a tensor file.
  std::span<const NamedArray> tensors();

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// Writes a graph file of version 2, which replaces `path` only in `finish`.
class GraphWriter {
 public:
  GraphWriter(std::string_view path, std::int64_t num_graphs, std::span<const NamedArray> labels);
  ~GraphWriter();

  /// Writes the next graph. Its memory is not needed afterwards.
  void add(const Graph& graph);
  void finish();

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// Writes a tensor file, which replaces `path` only when it is whole.
void write_tensors(std::string_view path, std::span<const NamedArray> tensors);

}  // namespace edgewise::io
