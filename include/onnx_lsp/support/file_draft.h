#pragma once

// Writes the new contents of a file beside it, so that they take its place only once they are whole.

#include "onnx_lsp/support/file.h"

namespace onnx_lsp {

/// The new contents of a file, with that file's permissions. Unless it is committed, the draft is removed and
/// the file stays as it was. Each method throws `Error` if it cannot write.
class FileDraft {
 public:
  /// What becomes of a symbolic link at the path.
  enum class Links : std::uint8_t { Followed, Replaced };

  FileDraft(fs::path path, Links links);

  /// Keeps whoever may not use another draft from using this one.
  void restrict_like(const FileDraft& other);
  void write(std::string_view bytes);
  /// Waits until all that was written is on the disk. It comes before a commit.
  void finish();
  /// Gives the file that holds the draft.
  [[nodiscard]] const fs::path& file() const { return draft_; }
  /// Whether the path names a device or a pipe, such as /dev/null, which is written to and never replaced.
  [[nodiscard]] bool is_stream() const { return is_stream_; }
  void commit();
  /// Commits this draft and that of a file which it refers to, or neither. Not even a crash leaves one of the
  /// old files beside one of the new.
  void commit_with(FileDraft& referred);

 private:
  void require(bool succeeded) const;
  void require(const std::error_code& error) const;

  fs::path path_;
  fs::path target_;
  fs::path draft_;
  bool is_stream_ = false;
  /// It is declared before the open file, so that the draft is closed before it is removed.
  std::optional<UnfinishedFile> unfinished_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
};

}  // namespace onnx_lsp
