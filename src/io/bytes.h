#pragma once

#include <cstring>
#include <string>
#include <vector>

#include "edgewise/replacement.h"
#include "io/failure.h"
#include "io/format.h"

// Bytes to and from files, under checksums that the parser and the writer never see.
namespace edgewise::io {

/// An open file. `close` reports what the destructor cannot.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  ~Descriptor() { close(); }

  [[nodiscard]] int get() const { return number_; }
  bool close();

 private:
  int number_;
};

/// The contents of a file: all of one of DGL's, and the checksummed part of one of ours.
class Source {
 public:
  Source(std::string_view path, int threads);

  [[nodiscard]] std::string_view name() const { return path_; }
  [[nodiscard]] int64_t size() const { return size_; }
  [[nodiscard]] bool has_addition() const { return has_addition_; }
  /// Where the last word of the file says that a graph file's index is. It may be anywhere.
  [[nodiscard]] int64_t index_position() const { return index_position_; }

  /// Reads and checks whole blocks, of which the file's last may be short.
  void read_blocks(int64_t position, char* out, int64_t bytes) const;

 private:
  void read_exactly(int64_t position, void* out, int64_t bytes) const;
  void read_footer();

  std::string path_;
  Descriptor file_;
  int threads_;
  int64_t size_ = 0;
  int64_t index_position_ = -1;
  bool has_addition_ = false;
};

/// Reads onwards through a range of a source or of memory, and refuses to leave it.
class Cursor {
 public:
  explicit Cursor(const Source& source);
  Cursor(std::string_view name, std::string_view memory);

  [[nodiscard]] std::string_view name() const { return name_; }
  [[nodiscard]] bool has_addition() const { return source_ != nullptr && source_->has_addition(); }
  [[nodiscard]] int64_t position() const { return position_; }
  [[nodiscard]] int64_t remaining() const { return end_ - position_; }

  void select(int64_t begin, int64_t end);
  void read(void* out, int64_t bytes);
  /// A count of things that each take at least `least_bytes` of the range.
  int64_t count(int64_t least_bytes);
  /// A word whose value is known.
  void expect(uint64_t word, const char* what);
  void expect_end() const;

  template <class T = int64_t>
  T next() {
    T value;
    read(&value, sizeof value);
    return value;
  }

  /// Refuses the file, saying where the cursor is.
  [[noreturn]] void refuse(Phrases cause) const;

 private:
  const Source* source_ = nullptr;
  std::string_view name_;
  std::vector<char> block_;
  std::string_view window_;  // the bytes at hand
  int64_t window_start_ = 0;
  int64_t position_ = 0;
  int64_t end_;
};

/// Writes a file with the addition. It replaces `path` in `finish`, or not at all.
class Sink {
 public:
  explicit Sink(std::string_view path);

  [[nodiscard]] std::string_view name() const { return path_; }
  [[nodiscard]] int64_t position() const { return written_ + filled_; }
  void write(const void* data, int64_t bytes);
  void finish(int64_t index_position);

 private:
  void write_blocks(const char* data, int64_t bytes);
  void write_exactly(const void* data, int64_t bytes);

  std::string path_;
  Replacement replacement_;
  Descriptor file_;
  std::vector<char> block_;
  std::vector<uint64_t> checksums_;
  int64_t filled_ = 0;
  int64_t written_ = 0;
};

}  // namespace edgewise::io
