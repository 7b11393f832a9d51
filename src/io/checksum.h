#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <initializer_list>

namespace edgewise::io {

/// XXH64 with seed 0. It needs no special instruction to run at about the speed of memory.
inline std::uint64_t checksum(const void* data, std::int64_t size) {
  using std::uint64_t;
  constexpr uint64_t kP1 = 0x9E3779B185EBCA87;
  constexpr uint64_t kP2 = 0xC2B2AE3D27D4EB4F;
  constexpr uint64_t kP3 = 0x165667B19E3779F9;
  constexpr uint64_t kP4 = 0x85EBCA77C2B2AE63;
  constexpr uint64_t kP5 = 0x27D4EB2F165667C5;
  const auto* next = static_cast<const unsigned char*>(data);
  const auto* const end = next + size;
  const auto take = [&next](std::size_t bytes) {
    uint64_t word = 0;
    std::memcpy(&word, next, bytes);
    next += bytes;
    return word;
  };
  const auto mix = [](uint64_t lane, uint64_t word) {
    return std::rotl(lane + word * kP2, 31) * kP1;
  };

  uint64_t hash = kP5;
  if (size >= 32) {
    uint64_t a = kP1 + kP2;
    uint64_t b = kP2;
    uint64_t c = 0;
    uint64_t d = -kP1;
    while (end - next >= 32) {
      a = mix(a, take(8));
      b = mix(b, take(8));
      c = mix(c, take(8));
      d = mix(d, take(8));
    }
    hash = std::rotl(a, 1) + std::rotl(b, 7) + std::rotl(c, 12) + std::rotl(d, 18);
    for (const uint64_t lane : {a, b, c, d}) hash = (hash ^ mix(0, lane)) * kP1 + kP4;
  }
  hash += size;
  while (end - next >= 8) hash = std::rotl(hash ^ mix(0, take(8)), 27) * kP1 + kP4;
  if (end - next >= 4) hash = std::rotl(hash ^ (take(4) * kP1), 23) * kP2 + kP3;
  while (next < end) hash = std::rotl(hash ^ (take(1) * kP5), 11) * kP1;
  hash = (hash ^ (hash >> 33U)) * kP2;
  hash = (hash ^ (hash >> 29U)) * kP3;
  return hash ^ (hash >> 32U);
}

}  // namespace edgewise::io
