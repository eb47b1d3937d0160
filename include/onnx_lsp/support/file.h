#pragma once

// Reads files by position, replaces them safely, and computes checksums.

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>

namespace onnx_lsp {

/// The bytes of a file or a string, read by position. A file is read and never mapped: exporters rewrite
/// models in place, which would kill a process that had one mapped.
class Bytes {
 public:
  /// Opens a file. Throws `Error` unless `path` is a regular file that can be read.
  static Bytes of_file(const std::filesystem::path& path);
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
  void add(const std::filesystem::path& file);
  [[nodiscard]] bool contains(const std::filesystem::path& file) const { return stamps_.contains(file); }
  [[nodiscard]] bool have_changed() const;

 private:
  /// When a file was last written, its size, and where any links lead. All are constants if it is not there.
  using Stamp = std::tuple<std::filesystem::file_time_type, std::uintmax_t, std::filesystem::path>;
  static Stamp stamp_of(const std::filesystem::path& file);

  std::map<std::filesystem::path, Stamp> stamps_;
};

/// A function that takes output, one piece at a time.
using Sink = std::function<void(std::string_view)>;

/// A file that is of use only once some work is done. Unless it is kept, it is removed when this object is
/// destroyed, or by `remove_unfinished_files`.
class UnfinishedFile {
 public:
  explicit UnfinishedFile(std::filesystem::path path);
  UnfinishedFile(const UnfinishedFile&) = delete;
  UnfinishedFile& operator=(const UnfinishedFile&) = delete;
  ~UnfinishedFile();

  void keep();

 private:
  std::filesystem::path path_;
};

/// A new folder that only its user can read, among the system's temporary files. It is removed with all that
/// it holds when this object is destroyed, or by `remove_unfinished_files`.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

/// Removes every unfinished file, for a process that is about to end. Work that would start or keep one waits
/// from then on.
void remove_unfinished_files();
/// Ends the process at once, without running destructors, and leaves no unfinished file.
[[noreturn]] void exit_process(int code);

/// Whether a path that a model or a project gives is on a Windows share of another computer than `folder`'s.
/// Merely asking for such a file sends the user's credentials there.
bool is_on_another_host(const std::filesystem::path& path, const std::filesystem::path& folder);
/// Joins a folder and a path that a model gives. The result is never on another computer.
std::filesystem::path path_from(const std::filesystem::path& folder, const std::filesystem::path& given);

/// Replaces `path` with what `write` gives its sink, or on any failure leaves it as it was. Follows a
/// symbolic link, and keeps the file's permissions.
void replace_file(const std::filesystem::path& path, const std::function<void(const Sink&)>& write);

/// Adds bytes to the end of a scratch file, which it creates if need be, and gives their offset. Throws
/// `Error` if it cannot.
std::uint64_t append_to_file(const std::filesystem::path& path, std::string_view bytes);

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
