#include "edgewise/replacement.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <cstdio>

#include "io/failure.h"

namespace edgewise::io {
namespace {

/// The length of the path's folder with its last slash, or 0.
std::size_t folder_length(const std::string& path) { return path.rfind('/') + 1; }

/// Where a chain of links ends, even if no file is there yet. The chain is known not to loop.
std::string followed(std::string path) {
  char link[PATH_MAX];
  for (ssize_t length = 0; (length = readlink(path.c_str(), link, sizeof link)) > 0;) {
    path.resize(link[0] == '/' ? 0 : folder_length(path));
    path.append(link, length);
  }
  return path;
}

/// A folder that cannot be made shows when the file is created in it.
void make_folders(const std::string& path) {
  for (auto end = path.find('/', 1); end != std::string::npos; end = path.find('/', end + 1)) {
    mkdir(path.substr(0, end).c_str(), 0777);
  }
}

/// A hidden name with the same ending, from which some writers choose their format.
std::string sibling(const std::string& path) {
  static std::atomic<unsigned> serial;
  constexpr std::size_t kLongestEnding = 128;
  const std::size_t folder = folder_length(path);
  std::size_t start = path.size() - folder > kLongestEnding ? path.size() - kLongestEnding : folder;
  while ((static_cast<unsigned char>(path[start]) & 0xC0U) == 0x80U) ++start;  // mid-character
  char prefix[40];
  std::snprintf(prefix, sizeof prefix, ".unfinished-%d-%u-", getpid(), serial++);
  return path.substr(0, folder).append(prefix).append(path, start);
}

}  // namespace

struct Replacement::State {
  std::string path;
  std::string target;
  std::string temporary;
  bool is_pending = false;
};

Replacement::Replacement(std::string_view path) : state_(std::make_unique<State>()) {
  auto& [given, target, temporary, is_pending] = *state_;
  given = temporary = file_name(path);
  struct stat old{};
  const bool exists = stat(given.c_str(), &old) == 0;
  if (!exists && (errno != ENOENT || path.empty())) cannot("write", path);
  if (S_ISDIR(old.st_mode) || path.back() == '/') {
    fail({"Cannot write ", path, ": it is a directory."});
  }
  if (exists && access(given.c_str(), W_OK) != 0) cannot("write", path);
  if (exists && !S_ISREG(old.st_mode)) return;

  target = followed(given);
  if (!exists) make_folders(target);
  const mode_t mode = exists ? (old.st_mode & 0777U) | S_IWUSR : 0666;
  int descriptor = -1;
  while (descriptor < 0) {
    temporary = sibling(target);
    descriptor = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (descriptor < 0 && errno != EEXIST) cannot("write", path);
  }
  if (exists) fchmod(descriptor, mode);  // past the umask; some file systems have no permissions
  close(descriptor);
  is_pending = true;
}

Replacement::~Replacement() { discard(); }

void Replacement::discard() {
  if (state_->is_pending) unlink(temporary());
  state_->is_pending = false;
}

const char* Replacement::temporary() const { return state_->temporary.c_str(); }

void Replacement::commit() {
  if (state_->is_pending && std::rename(temporary(), state_->target.c_str()) != 0) {
    cannot("write", state_->path);
  }
  state_->is_pending = false;
}

}  // namespace edgewise::io
