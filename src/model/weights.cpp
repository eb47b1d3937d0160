#include "onnx_lsp/model/weights.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/error.h"
#include "onnx_lsp/model/spelling.h"
#include "onnx_lsp/model/wire.h"

namespace onnx_lsp {
namespace fs = std::filesystem;
namespace {

using onnx::TensorProto;

/// A binary's references have no checksums, and mean nothing once an exporter has written it again.
void require_unchanged(const Model& model) {
  std::error_code ignored;
  if (model.written && fs::last_write_time(model.base, ignored) != *model.written)
    throw Error("{} has changed since it was read", quote(model.base.filename().string()));
}

bool is_inside(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

/// A Hugging Face cache keeps a model in `snapshots/REVISION/…`, as links to the files in `blobs/`.
bool is_in_cache_blobs(const fs::path& target, fs::path folder) {
  for (; folder.has_relative_path(); folder = folder.parent_path()) {
    if (folder.filename() == "snapshots" && target.parent_path() == folder.parent_path() / "blobs")
      return true;
  }
  return false;
}

}  // namespace

fs::path confined_path(const fs::path& start, const std::string& location) {
  const fs::path folder = fs::weakly_canonical(fs::absolute(start / "."));
  const fs::path relative = fs::path(location).lexically_normal();
  const bool climbs =
      relative.has_root_path() || *relative.begin() == ".." || location.find('\0') != std::string::npos;
  std::error_code error;
  const fs::path target = climbs ? fs::path() : fs::weakly_canonical(folder / relative, error);
  if (error) throw Error("cannot read {}: {}", quote(location), error.message());
  if (climbs || !(is_inside(target, (folder / "").parent_path()) || is_in_cache_blobs(target, folder))) {
    throw Error("the external data file {} is outside the model's folder", quote(location));
  }
  return target;
}

const std::optional<Base>& WeightReader::base() {
  try {
    if (!base_ && !base_failure_) base_ = Base::find(model_);
  } catch (const Error& error) {
    base_failure_ = error;
  }
  if (base_failure_) throw Error(*base_failure_);
  return *base_;
}

WeightPlace WeightReader::place(const Reference& reference) {
  if (model_.is_binary && !model_.base.empty()) return {model_.base, reference.offset};
  if (model_.made_from && model_.made_from->location == reference.location) {
    if (const auto& found = base()) return found->place(reference.checksum, reference.offset);
  }
  // A text may name a file anywhere, since its checksums show that its writer had the bytes.
  const auto files = base_candidates(model_, reference.location);
  if (files.empty())
    throw Error("the weights are in {}, which is missing; if it has moved, name it with `convert --base`",
                quote(reference.location));
  return {files.front(), reference.offset};
}

fs::path WeightReader::external_path(const std::string& location) {
  if (const auto known = external_paths_.find(location); known != external_paths_.end()) return known->second;
  // A file of that name beside the text may be left from another version of the model.
  fs::path target = confined_path(base() ? base()->file().parent_path() : model_.folder, location);
  if (!fs::exists(target)) target = confined_path(model_.folder, location);
  if (!fs::exists(target)) throw Error("the external data file {} is missing", quote(location));
  return external_paths_[location] = target;
}

Bytes& WeightReader::open(Reference& reference, const TensorProto& tensor) {
  if (reference.storage == Storage::Omitted) throw Error("the text leaves out its data");
  const bool is_embedded = reference.storage == Storage::Embedded;
  if (is_embedded && reference.checksum.empty() && !model_.is_binary) reference.malformed = checksum_key;
  if (!reference.malformed.empty())
    throw Error("the reference to its data has no valid {}", quote(reference.malformed));
  const WeightPlace where =
      is_embedded ? place(reference) : WeightPlace{external_path(reference.location), reference.offset};
  reference.offset = where.offset;
  auto file = files_.find(where.file);
  if (file == files_.end()) {
    constexpr size_t most_open_files = 16;
    if (files_.size() == most_open_files) files_.clear();
    file = files_.emplace(where.file, Bytes::of_file(where.file)).first;
  }
  const std::uint64_t size = file->second.size();
  if (!reference.length)
    reference.length = byte_size(tensor).value_or(size - std::min(size, reference.offset));
  if (reference.offset <= size && *reference.length <= size - reference.offset) return file->second;
  if (is_embedded) throw changed_base(where.file);
  throw Error("the external data file {} is too short: it has {} bytes", quote(reference.location), size);
}

std::string WeightReader::checksum(const TensorProto& tensor, const ShouldStop& should_stop) {
  Checksum checksum;
  stream(tensor, [&](std::string_view piece) {
    if (should_stop && should_stop()) throw Cancelled();
    checksum.add(piece);
  });
  return checksum.text();
}

void WeightReader::probe(const TensorProto& tensor) {
  if (auto reference = find_reference(tensor)) open(*reference, tensor);
}

void WeightReader::stream(const TensorProto& tensor, const Sink& sink) {
  auto reference = find_reference(tensor).value();
  Bytes& file = open(reference, tensor);
  require_unchanged(model_);
  Checksum checksum;
  const bool is_sealed = reference.storage == Storage::Embedded && !reference.checksum.empty();
  file.stream(reference.offset, reference.length.value(), [&](std::string_view piece) {
    if (is_sealed) checksum.add(piece);
    sink(piece);
  });
  if (is_sealed && checksum.text() != reference.checksum) throw changed_base(place(reference).file);
  require_unchanged(model_);
}

TensorProto WeightReader::load(const TensorProto& tensor) {
  TensorProto loaded = tensor;
  const auto reference = find_reference(tensor);
  if (!reference) return loaded;
  std::string data;
  stream(tensor, [&](std::string_view piece) { data += piece; });
  loaded.clear_external_data();
  if (reference->storage == Storage::External) loaded.clear_data_location();
  if (reference->field == TensorProto::kRawDataFieldNumber) {
    loaded.set_raw_data(std::move(data));
    return loaded;
  }
  if (reference->field != 0) data.insert(0, wire::field_header(reference->field, data.size()));
  if (!loaded.MergeFromString(data)) throw Error("the data of {} is corrupt", quote(tensor.name()));
  return loaded;
}

void require_data(const Model& model) {
  std::vector<std::string> names;
  for_each_tensor(model, [&](const TensorProto& tensor, const std::string& name) {
    const auto reference = find_reference(tensor);
    if (reference && reference->storage == Storage::Omitted) names.push_back(quote(name));
  });
  constexpr size_t most_named = 50;
  if (names.empty()) return;
  throw Error("the text leaves out the data of {}: {}{}", count_of(names.size(), "tensor"),
              fmt::join(names | std::views::take(most_named), ", "), names.size() > most_named ? ", …" : "");
}

void inline_weights(Model& model, Storage storage) {
  WeightReader weights(model);
  change_tensors(model, storage,
                 [&](TensorProto& tensor, const Reference&) { tensor = weights.load(tensor); });
}

void seal_references(Model& model, const std::optional<fs::path>& folder, const ShouldStop& should_stop) {
  std::map<std::string, std::string> moved;
  const auto from_folder = [&](const std::string& location) {
    const auto [entry, is_new] = moved.try_emplace(location, location);
    if (!is_new) return entry->second;
    for (const fs::path& file : base_candidates(model, location) | std::views::take(1)) {
      // The file's own name is kept even if it is a link: it is the name that users move and copy.
      fs::path parent = fs::absolute(file).parent_path();
      if (folder) parent = fs::proximate(parent, fs::absolute(*folder / "."));
      entry->second = (parent / file.filename()).lexically_normal().generic_string();
    }
    return entry->second;
  };
  WeightReader weights(model);
  change_tensors(model, Storage::Embedded, [&](TensorProto& tensor, const Reference& reference) {
    if (reference.checksum.empty()) set_entry(tensor, checksum_key, weights.checksum(tensor, should_stop));
    set_entry(tensor, "location", from_folder(reference.location));
  });
  if (model.made_from) model.made_from->location = from_folder(model.made_from->location);
}

}  // namespace onnx_lsp
