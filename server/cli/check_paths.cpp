#include "cli/checking.h"
#include "onnx_lsp/support/platform.h"
#include "onnx_lsp/support/spelling.h"
#include "project/project.h"

namespace onnx_lsp {
namespace {

/// Installed packages come with models that are not the project's.
bool is_of_tools(const fs::path& folder) {
  return folder.filename() == "node_modules" || is_present(folder / "pyvenv.cfg") ||
         is_present(folder / "conda-meta");
}

bool is_excluded(const fs::path& path) {
  const fs::path whole = fs::absolute(path).lexically_normal();
  return std::ranges::any_of(project_of(path)->excluded,
                             [&](const fs::path& each) { return each == whole || each == whole / ""; });
}

/// Many files that end in .pb or .json are no models, so only the names that ONNX alone uses count.
bool is_named_as_model(const fs::path& file) {
  const std::string extension = absl::AsciiStrToLower(file.extension().string());
  return extension == ".onnx" || format_of_name(extension) == Format::Text;
}

/// Adds the models in a folder to `found`, and the folders that may hold more to `pending`.
std::error_code list_folder(const fs::path& folder, Strings& found, std::vector<fs::path>& pending) {
  std::error_code error;
  for (fs::directory_iterator each(folder, error); !error && each != fs::end(each); each.increment(error)) {
    const fs::path& path = each->path();
    std::error_code ignored;
    const bool is_folder = each->is_directory(ignored);
    // Reading a pipe or a device may never end, and neither is a stored model.
    if ((!is_folder && (!is_named_as_model(path) || each->is_other(ignored))) ||
        path.filename().string().starts_with('.') || is_excluded(path))
      continue;
    if (!is_folder) found.push_back(path.lexically_normal().string());
    if (is_folder && !each->is_symlink(ignored) && !is_of_tools(path)) pending.push_back(path);
  }
  return error;
}

Strings models_in(const std::string& folder) {
  Strings found;
  for (std::vector<fs::path> pending{folder}; !pending.empty();) {
    const fs::path next = std::move(pending.back());
    pending.pop_back();
    if (list_folder(next, found, pending)) found.push_back(next.lexically_normal().string());
  }
  if (found.empty()) throw Error("the folder {} holds no .onnx or .onnxtxt file", quote(folder));
  std::ranges::sort(found);
  return found;
}

}  // namespace

Strings find_models(const Strings& paths) {
  Strings files;
  for (const std::string& path : paths) {
    std::ranges::move(is_folder(path) ? models_in(path) : Strings{path}, std::back_inserter(files));
  }
  return files;
}

void require_listable(const std::string& path) {
  std::error_code error;
  if (!fs::is_directory(path, error)) return;
  if (const fs::directory_iterator entries(path, error); error)
    throw Error("cannot read the folder {}: {}", quote(path), words_for(error));
}

}  // namespace onnx_lsp
