#pragma once

// Tells what is at a path, and lists, makes and removes what is there. With file.h, which has a file's bytes,
// this is all that the engine asks of a file system. A path that cannot be looked at has nothing at it.

#include <filesystem>
#include <vector>

namespace onnx_lsp {

namespace fs = std::filesystem;

/// Whether there is anything at a path. Like all but `is_link`, it follows symbolic links.
bool is_present(const fs::path& path);
/// Whether there is nothing at a path. Unlike the others, it throws if the path cannot be looked at.
bool is_absent(const fs::path& path);
bool is_file(const fs::path& path);
bool is_folder(const fs::path& path);
bool is_pipe(const fs::path& path);
bool is_link(const fs::path& path);
/// Whether two paths lead to one file, through links of either kind.
bool is_same_file(const fs::path& a, const fs::path& b);
/// Whether replacing the file at one path replaces that at the other, which is not so of two hard links.
bool is_same_entry(const fs::path& a, const fs::path& b);

/// When a file was last written, and its size in bytes. Both are constants if it is not there.
struct FileStamp {
  fs::file_time_type written;
  std::uintmax_t size;
  auto operator<=>(const FileStamp&) const = default;
};
FileStamp stamp_of(const fs::path& file);

/// Gives a path with its links followed, as far as it exists. On a failure, it gives an empty path.
fs::path resolved_or_empty(const fs::path& path);
/// Does the same, and throws on a failure.
fs::path resolved(const fs::path& path);
/// Resolves the path of a folder, for which an empty one stands for the current folder.
inline fs::path resolved_folder(const fs::path& folder) { return resolved(fs::absolute(folder / ".")); }
/// Whether a path that a model or a project gives is on a Windows share of another computer than `folder`'s.
/// Merely asking for such a file sends the user's credentials there.
bool is_on_another_host(const fs::path& path, const fs::path& folder);
/// Joins a folder and a path that a model gives. The result is never on another computer.
fs::path path_from(const fs::path& folder, const fs::path& given);

/// Lists as much of a folder as can be read.
std::vector<fs::path> entries_of(const fs::path& folder);
/// Makes a folder and those above it. Only its user may read a private one. Throws `Error` if it cannot.
void make_folder(const fs::path& folder, bool is_private = false);
/// Sets the time at which a file was last written to now. Throws if it cannot.
void touch(const fs::path& file);
/// Removes a file, if it can.
void remove_file(const fs::path& file);
/// Removes a folder with all that it holds, or a file, as far as it can.
void remove_tree(const fs::path& path);
/// Gives the folder where the user's programs keep what should outlive them, or else the temporary folder.
fs::path folder_for_records();

}  // namespace onnx_lsp
