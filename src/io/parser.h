#pragma once

#include "io/arena.h"
#include "io/bytes.h"

namespace edgewise::io {

/// Reads the records of a file. It checks their form, and leaves their values to `validate`.
class Parser {
 public:
  Parser(Cursor& cursor, Arena& arena, const Allocate& allocate)
      : in_(cursor), arena_(arena), allocate_(allocate) {}

  struct Parts {
    std::span<Rows> nodes;
    std::span<Relation> relations;
    std::optional<int64_t> num_src_types;
  };

  std::span<const NamedArray> named_arrays();
  /// The number of node types, and the ends of each relation.
  Parts types();
  Parts graph_v1();
  Parts graph_v2();
  /// What DGL's record of the graph has no place for.
  void extras(Parts& graph);

 private:
  std::string_view text();
  /// Reads all of an array but its data, and returns the length of those.
  int64_t describe(Array& array);
  Array array();
  std::span<const int64_t> integers();
  std::optional<Array> edge_ids();
  void relation(Relation& relation, std::span<Rows> nodes);
  void count_nodes(Rows& nodes, int64_t count) const;
  unsigned formats();
  void batch(Rows& rows);

  Cursor& in_;
  Arena& arena_;
  const Allocate& allocate_;
};

/// Refuses a graph that is not what Graph promises, and puts its layouts in order.
void validate(const Parser::Parts& graph, Arena& arena, std::string_view file, int64_t index);

}  // namespace edgewise::io
