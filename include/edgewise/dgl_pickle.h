#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "edgewise/adjacency.h"

namespace edgewise::io {

/// What DGL pickles beside a graph's arrays of ids.
struct PickledStructure {
  struct Relation {
    std::int64_t src_type;
    std::int64_t dst_type;
    Format format;
  };

  std::vector<std::int64_t> node_counts;
  std::vector<Relation> relations;
};

/// Parses the bytes in the state of DGL's HeteroPickleStates.
PickledStructure read_pickled_structure(std::string_view bytes, std::int64_t version);

}  // namespace edgewise::io
