#pragma once

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <string>
#include <string_view>

#include "edgewise/error.h"

namespace edgewise::io {

/// Words or a number in a message.
struct Phrase {
  // NOLINTBEGIN(misc-explicit-constructor): a message is a braced list of these
  Phrase(const char* words) : text(words) {}
  Phrase(std::string_view words) : text(words) {}
  Phrase(std::int64_t value) : number(value), is_number(true) {}
  // NOLINTEND(misc-explicit-constructor)

  std::string_view text;
  std::int64_t number = 0;
  bool is_number = false;
};

using Phrases = std::initializer_list<Phrase>;

[[noreturn, gnu::cold, gnu::noinline]] inline void fail(Phrases first, Phrases rest = {}) {
  std::string message;
  for (const Phrases& phrases : {first, rest}) {
    for (const Phrase& phrase : phrases) {
      message += phrase.is_number ? std::to_string(phrase.number) : phrase.text;
    }
  }
  throw Error(message.c_str());
}

[[noreturn]] inline void corrupt(std::string_view name, Phrases cause) {
  fail({name, " is truncated or corrupt: "}, cause);
}

inline std::string file_name(std::string_view path) {
  if (path.find('\0') != std::string_view::npos) fail({"A file name cannot hold a null byte."});
  return std::string(path);
}

/// Reports the system call that has just failed.
[[noreturn]] inline void cannot(const char* verb, std::string_view path) {
  fail({"Cannot ", verb, " ", path, ": ", std::strerror(errno), "."});
}

}  // namespace edgewise::io
