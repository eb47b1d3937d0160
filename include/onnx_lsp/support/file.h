#pragma once

// Reads files by position, replaces them safely, and computes checksums.

#include <cstdio>
#include <fstream>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "onnx_lsp/support/paths.h"

namespace onnx_lsp {

/// The bytes of a file or a string, read by position. A file is read and never mapped: exporters rewrite
/// models in place, which would kill a process that had one mapped.
class Bytes {
 public:
  /// Opens a file. Throws `Error` unless `path` is a regular file that can be read.
  static Bytes of_file(const fs::path& path);
  static Bytes of_string(std::string bytes);

  [[nodiscard]] std::uint64_t size() const { return size_; }
  /// Reads a range of bytes, which stay valid until the next read. Throws `Error` if the range is not all
  /// there.
  std::string_view read(std::uint64_t offset, std::uint64_t length);
  /// Passes a range to `take` in pieces of bounded size.
  void stream(std::uint64_t offset, std::uint64_t length, const std::function<void(std::string_view)>& take);

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
  std::uint64_t size_ = 0;
  std::string window_;
  std::uint64_t window_offset_ = 0;
};

/// Notes the times and sizes of some files, to tell later whether any has changed, come or gone.
class FileStamps {
 public:
  /// Notes a file as it is now, unless it has been noted before.
  void add(const fs::path& file);
  [[nodiscard]] bool contains(const fs::path& file) const { return stamps_.contains(file); }
  [[nodiscard]] bool have_changed() const;

 private:
  /// The stamp of each file, and where any links lead.
  std::map<fs::path, std::pair<FileStamp, fs::path>> stamps_;
};

/// A function that takes output, one piece at a time.
using Sink = std::function<void(std::string_view)>;

/// A file that is of use only once some work is done. Unless it is kept, it is removed when this object is
/// destroyed, or by `remove_unfinished_files`.
class UnfinishedFile {
 public:
  explicit UnfinishedFile(fs::path path);
  UnfinishedFile(const UnfinishedFile&) = delete;
  UnfinishedFile& operator=(const UnfinishedFile&) = delete;
  ~UnfinishedFile();

  void keep();

 private:
  fs::path path_;
};

/// A new folder that only its user can read, among the system's temporary files. It is removed with all that
/// it holds when this object is destroyed, or by `remove_unfinished_files`.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();
  [[nodiscard]] const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

/// Removes every unfinished file, for a process that is about to end. Work that would start or keep one waits
/// from then on.
void remove_unfinished_files();
/// Ends the process at once, without running destructors, and leaves no unfinished file.
[[noreturn]] void exit_process(int code);

/// Replaces `path` with what `write` gives its sink, or on any failure leaves it as it was. Follows a
/// symbolic link, and keeps the file's permissions.
void replace_file(const fs::path& path, const std::function<void(const Sink&)>& write);

/// A file in a scratch folder, which is written at its end and never waits for the disk.
class ScratchFile {
 public:
  /// Creates or empties the file. One that is continued keeps what it holds.
  explicit ScratchFile(const fs::path& path, bool is_continued = false);
  /// Adds bytes, which any reader then sees, and gives their offset. Throws `Error` if it cannot.
  std::uint64_t append(std::string_view bytes);
  /// Does the same with what `write` puts into a stream.
  std::uint64_t append(const std::function<void(std::ostream&)>& write);

 private:
  std::ofstream stream_;
};

/// Gives the start of a file, of at most so many bytes, or nothing if it cannot be read.
std::optional<std::string> start_of_file(const fs::path& path, std::uint64_t most_bytes = UINT64_MAX);
/// Lets `read` read a file or a pipe once, from its start. The path `-` is standard input.
void read_in_order(const fs::path& path, const std::function<void(std::istream&)>& read);

/// Computes the 64-bit XXH3 checksum of the bytes that are added, and spells it as 16 hexadecimal digits.
class Checksum {
 public:
  Checksum();
  void add(std::string_view bytes);
  [[nodiscard]] std::string text() const;
  static std::string of(std::string_view bytes);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace onnx_lsp
