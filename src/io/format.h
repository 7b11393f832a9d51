#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "edgewise/graph_file.h"

// The constants of the layout that docs/formats.md describes.
namespace edgewise::io {

using std::int64_t;
using std::uint64_t;

static_assert(std::endian::native == std::endian::little, "numbers are copied as they are");

inline constexpr uint64_t kGraphFileMark = 0xDD2E4FF046B4A13F;
inline constexpr uint64_t kTensorFileMark = 0xDD5A9FBE3FA2443F;
inline constexpr uint64_t kGraphMark = 0xDD589FBE35224ABF;
inline constexpr uint64_t kTypeGraphMark = 0xDD3C5FFE20046ABF;
inline constexpr uint64_t kRelationMark = 0xDD2E60F0F6B4A127;
inline constexpr uint64_t kCooMark = 0xDD61FFD305DFF127;
inline constexpr uint64_t kCompressedMark = 0xDD6CD31205DFF127;
inline constexpr uint64_t kArrayMark = 0xDD5E40F096B4A13F;
inline constexpr int64_t kHeaderBytes = 4096;
/// With this bit a word holds a set of formats. Without it, one format counted from 1.
inline constexpr uint64_t kIsFormatSet = uint64_t{1} << 32U;

/// The node types whose sizes begin a matrix: that of its columns, then that of its rows.
constexpr std::array<int64_t, 2> types_in_stored_order(const Relation& relation, Format format) {
  if (format != Format::kCsc) return {relation.dst_type, relation.src_type};
  return {relation.src_type, relation.dst_type};
}

struct ElementCode {
  std::uint8_t kind;  // DLPack's type code
  std::uint8_t bits;

  bool operator==(const ElementCode&) const = default;
};

/// What DGL is told of each Element. To it, those that it cannot load are bytes.
inline constexpr std::array<ElementCode, 21> kElementCodes{{
    {1, 8},  {0, 8},   {0, 16}, {0, 32}, {0, 64}, {1, 8},  {1, 16},
    {1, 32}, {1, 64},  {2, 16}, {4, 16}, {2, 32}, {2, 64}, {5, 32},
    {5, 64}, {5, 128}, {1, 8},  {1, 8},  {1, 8},  {1, 8},  {1, 8},
}};
static_assert(kElementCodes.size() == static_cast<std::size_t>(Element::kFloat8E8M0FnU) + 1);

constexpr ElementCode code_of(Element element) {
  return kElementCodes[static_cast<std::size_t>(element)];
}

/// What comes before the shape of an array.
struct ArrayHeader {
  uint64_t mark = kArrayMark;
  /// 0 from DGL, which ignores it. From us, one more than the Element.
  uint64_t exact_element = 0;
  std::int32_t device_type = 1;
  std::int32_t device_index = 0;
  std::int32_t ndim = 0;
  ElementCode code{};
  std::uint16_t lanes = 1;
};
static_assert(sizeof(ArrayHeader) == 32);

inline constexpr uint64_t kAdditionMark = 0x4553495745474445;  // "EDGEWISE"
inline constexpr int64_t kAdditionVersion = 1;
/// Each block of this size has a checksum, so that any part of a file can be checked by itself.
inline constexpr int64_t kBlockBytes = 65536;

/// The end of a file of ours, in every version of the addition.
struct Footer {
  uint64_t checksum = 0;  // of the fields below
  int64_t checked_bytes = 0;
  int64_t version = kAdditionVersion;
  uint64_t mark = kAdditionMark;
  /// DGL finds the index of a graph file this far before the last word.
  int64_t index_distance = 0;
};

}  // namespace edgewise::io
