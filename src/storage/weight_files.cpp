#include "onnx_lsp/storage/weight_files.h"

#include <absl/strings/ascii.h>

#include "onnx_lsp/storage/binary.h"
#include "onnx_lsp/storage/save.h"
#include "onnx_lsp/support/platform.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

bool starts_with(const fs::path& file, std::string_view start) {
  return start_of_file(file, start.size()) == start;
}

/// A binary starts with the tag of its IR version, whatever it is called, as a backup may be `m.onnx.old`.
bool may_be_binary(const fs::path& file) { return file.extension() == ".onnx" || starts_with(file, "\b"); }

bool may_be_text(const fs::path& file) {
  const std::string extension = absl::AsciiStrToLower(file.extension().string());
  return extension.starts_with(".onnx") || extension == ".json" || extension == ".textproto" ||
         extension == ".pbtxt" || extension == ".txtpb" || extension == ".prototxt";
}

bool names_file(const Model& model, const fs::path& folder, const fs::path& data) {
  return std::ranges::any_of(external_files(model), [&](const std::string& location) {
    return is_same_file(path_from(folder, location), data);
  });
}

/// Every text format puts a location in quotes, soon after the word `location`, so none need be parsed.
bool text_names_file(const fs::path& text, const fs::path& data) {
  constexpr std::uint64_t piece_size = 1 << 20;
  constexpr size_t reach = 512;
  const std::string ending = data.filename().string() + '"';
  Bytes bytes = Bytes::of_file(text);
  for (std::uint64_t start = 0; start < bytes.size(); start += piece_size - (2 * reach)) {
    const std::string_view piece = bytes.read(start, std::min(piece_size, bytes.size() - start));
    for (size_t at = piece.find(ending); at != std::string_view::npos; at = piece.find(ending, at + 1)) {
      const std::string_view before = piece.substr(at - std::min(at, reach), std::min(at, reach));
      const fs::path folder = before.substr(before.rfind('"') + 1);
      if (before.find("location") != std::string_view::npos &&
          is_same_file(path_from(text.parent_path(), folder) / data.filename(), data))
        return true;
    }
  }
  return false;
}

bool keeps_data_in(const fs::path& model, const fs::path& data) {
  try {
    if (const auto binary = may_be_binary(model) ? binary_at(model) : std::nullopt)
      return names_file(*binary, model.parent_path(), data);
    return may_be_text(model) && text_names_file(model, data);
  } catch (const Error&) {
    return false;
  }
}

std::vector<fs::path> bases_of(const Model& model) {
  return model.made_from ? base_candidates(model, model.made_from->location) : std::vector<fs::path>();
}

}  // namespace

bool is_lfs_pointer(const fs::path& file) { return starts_with(file, "version https://git-lfs"); }

void require_weight(WeightReader& weights, const TensorProto& tensor) {
  try {
    weights.probe(tensor);
  } catch (const Error& error) {
    if (!std::string_view(error.what()).ends_with("is missing")) throw;
    throw Error("{}; put it beside the model, or run `git lfs pull` if Git LFS keeps it", error.what());
  }
}

void require_weights(const Model& model) {
  require_data(model);
  WeightReader weights(model);
  for_each_tensor(model,
                  [&](const TensorProto& tensor, const std::string&) { require_weight(weights, tensor); });
}

std::optional<Model> binary_at(const fs::path& file) {
  try {
    return read_binary(file);
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool is_external_data_of(const Model& model, const fs::path& file) {
  if (!is_present(file)) return false;
  return names_file(model, model.folder, file) || (!model.is_binary && keeps_data_in(model.path, file)) ||
         std::ranges::any_of(bases_of(model), [&](const fs::path& base) {
           return names_file(model, base.parent_path(), file) || keeps_data_in(base, file);
         });
}

bool is_binary_behind(const Model& text, const fs::path& file) {
  std::set<std::string> locations;
  if (text.made_from) locations.insert(text.made_from->location);
  for_each_reference(text, Storage::Embedded, [&](const TensorProto&, const Reference& reference) {
    locations.insert(reference.location);
  });
  return std::ranges::any_of(locations, [&](const std::string& location) {
    return std::ranges::any_of(base_candidates(text, location),
                               [&](const fs::path& each) { return is_same_file(each, file); });
  });
}

bool is_read_by(const Model& model, const fs::path& file) {
  return is_same_file(model.path, file) || is_binary_behind(model, file) || is_external_data_of(model, file);
}

void refuse_arrays_over(const Model& model, const fs::path& folder) {
  // The model's files are listed once, since the folder may hold thousands of arrays from an earlier save.
  std::vector<fs::path> files = bases_of(model);
  std::vector<fs::path> folders{model.folder};
  for (const fs::path& base : files) folders.push_back(base.parent_path());
  files.push_back(model.path);
  for (const std::string& location : external_files(model)) {
    for (const fs::path& each : folders) files.push_back(path_from(each, location));
  }
  std::set<fs::path> read;
  for (const fs::path& file : files) read.insert(resolved_or_empty(file));
  read.erase(fs::path());
  for (const fs::path& each : entries_of(folder)) {
    if (each.extension() == ".npy" && read.contains(resolved_or_empty(each)))
      throw Error("{} holds the model's weights, which could be lost; choose another folder",
                  quote(each.string()));
  }
}

std::optional<fs::path> find_user_beside(const fs::path& file, const fs::path& except) {
  for (const fs::path& path : entries_of(fs::absolute(file).parent_path())) {
    // A text that has a base takes its external data from beside the base, which then answers for it.
    if (!is_same_entry(path, except) && !is_same_file(path, file) && keeps_data_in(path, file) &&
        !starts_with(path, base_mark))
      return path;
  }
  return std::nullopt;
}

}  // namespace onnx_lsp
