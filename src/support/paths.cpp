#include "onnx_lsp/support/paths.h"

#include <absl/strings/ascii.h>

#include "onnx_lsp/support/error.h"
#include "onnx_lsp/support/platform.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// Takes the failures that the functions here do not report.
thread_local std::error_code unreported;

}  // namespace

bool is_present(const fs::path& path) { return fs::exists(path, unreported); }
bool is_absent(const fs::path& path) { return !fs::exists(path); }
bool is_file(const fs::path& path) { return fs::is_regular_file(path, unreported); }
bool is_folder(const fs::path& path) { return fs::is_directory(path, unreported); }
bool is_pipe(const fs::path& path) { return fs::is_fifo(path, unreported); }
bool is_link(const fs::path& path) { return fs::is_symlink(path, unreported); }
bool is_same_file(const fs::path& a, const fs::path& b) { return fs::equivalent(a, b, unreported); }

bool is_same_entry(const fs::path& a, const fs::path& b) {
  return is_same_file(a, b) && resolved_or_empty(a) == resolved_or_empty(b);
}

FileStamp stamp_of(const fs::path& file) {
  return {fs::last_write_time(file, unreported), fs::file_size(file, unreported)};
}

fs::path resolved_or_empty(const fs::path& path) { return follow_links(path, unreported); }

fs::path resolved(const fs::path& path) {
  std::error_code error;
  fs::path found = follow_links(path, error);
  if (error) throw fs::filesystem_error("cannot follow the path", path, error);
  return found;
}

bool is_on_another_host(const fs::path& path, const fs::path& folder) {
  const auto host = [](const fs::path& each) {
    return absl::AsciiStrToLower(each.root_name().generic_string());
  };
  // A path that starts with /??/ is one of the kernel's own, which can name a host too.
  return path.generic_string().starts_with("/?") || path.generic_string().starts_with("///") ||
         (host(path).starts_with("//") && (host(path) != host(folder) || host(path).size() <= 3));
}

fs::path path_from(const fs::path& folder, const fs::path& given) {
  return folder / (is_on_another_host(given, folder) ? given.relative_path() : given);
}

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator each(folder, error); !error && each != fs::end(each); each.increment(error))
    entries.push_back(each->path());
  return entries;
}

void make_folder(const fs::path& folder, bool is_private) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (!error && is_private) fs::permissions(folder, fs::perms::owner_all, error);
  if (error) throw Error("cannot make the folder {}: {}", quote(folder.string()), words_for(error));
}

void touch(const fs::path& file) { fs::last_write_time(file, fs::file_time_type::clock::now()); }
void remove_file(const fs::path& file) { fs::remove(file, unreported); }
void remove_tree(const fs::path& path) { fs::remove_all(path, unreported); }

fs::path folder_for_records() {
  const fs::path state = state_folder();
  return state.empty() ? fs::temp_directory_path(unreported) : state;
}

}  // namespace onnx_lsp
