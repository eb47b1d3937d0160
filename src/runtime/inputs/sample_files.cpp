#include "onnx_lsp/runtime/inputs/sample_files.h"

#include <absl/strings/ascii.h>

namespace onnx_lsp {
namespace {

/// Images are looked for this many folders deep, which also ends a cycle of links.
constexpr int deepest_images = 2;

std::string lower_extension(const fs::path& file) { return absl::AsciiStrToLower(file.extension().string()); }

/// Gives a text that sorts as a name does for a person: without regard to case, and with numbers by value.
std::string natural_key(std::string_view name) {
  constexpr size_t digits = 24;
  std::string key;
  while (!name.empty()) {
    const size_t length = std::min(name.find_first_not_of("0123456789"), name.size());
    if (length > 0) key.append(digits - std::min(digits, length), '0');
    key += absl::AsciiStrToLower(name.substr(0, std::max<size_t>(length, 1)));
    name.remove_prefix(std::max<size_t>(length, 1));
  }
  return key;
}

/// Leaves out what a system or a tool hides in a folder, such as the `._00.npz` that macOS adds to a copy.
std::vector<fs::path> visible_entries(const fs::path& folder) {
  std::map<std::pair<std::string, std::string>, fs::path> sorted;
  for (fs::path& each : entries_of(folder)) {
    const std::string name = each.filename().string();
    if (!name.starts_with('.') && name != "__MACOSX") sorted[{natural_key(name), name}] = std::move(each);
  }
  std::vector<fs::path> entries;
  entries.reserve(sorted.size());
  for (auto& [key, path] : sorted) entries.push_back(std::move(path));
  return entries;
}

void add_images(const fs::path& folder, int depth, std::vector<fs::path>& images) {
  for (const fs::path& each : visible_entries(folder)) {
    if (!is_folder(each)) {
      if (is_image_file(each)) images.push_back(each);
    } else if (depth < deepest_images) {
      add_images(each, depth + 1, images);
    }
  }
}

SampleFolder list_samples(const fs::path& path) {
  SampleFolder found;
  for (const fs::path& each : visible_entries(path)) {
    const std::string name = each.filename().string();
    const std::string extension = lower_extension(each);
    if (is_folder(each)) {
      if (absl::AsciiStrToLower(name).starts_with("test_data_set") || is_file(each / "input_0.pb"))
        found.sets.push_back(each);
    } else if (extension == ".npz" || extension == ".npy") {
      (extension == ".npz" ? found.archives : found.arrays).push_back(each);
    } else if (is_image_file(each)) {
      found.images.push_back(each);
    } else {
      found.others.push_back(name);
    }
  }
  if (!found.sets.empty() || !found.archives.empty() || !found.arrays.empty() || !found.images.empty())
    return found;
  if (is_file(path / "input_0.pb")) {
    found.sets.push_back(path);
  } else {
    add_images(path, 0, found.images);
  }
  return found;
}

}  // namespace

bool is_image_file(const fs::path& file) {
  const std::string extension = lower_extension(file);
  return extension == ".png" || extension == ".jpg" || extension == ".jpeg";
}

const SampleFolder& SampleFiles::folder(const fs::path& path) {
  if (!folders_.contains(path)) folders_[path] = list_samples(path);
  return folders_[path];
}

ArrayRows& SampleFiles::rows(const fs::path& file, std::optional<size_t> position) {
  return arrays_.try_emplace({file, position}, file, position).first->second;
}

}  // namespace onnx_lsp
