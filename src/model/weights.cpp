#include "onnx_lsp/model/weights.h"

#include <fmt/ranges.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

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

class Checksum {
 public:
  Checksum() { XXH3_64bits_reset(&state_); }
  void add(std::string_view bytes) { XXH3_64bits_update(&state_, bytes.data(), bytes.size()); }
  [[nodiscard]] std::string text() const { return fmt::format("{:016x}", XXH3_64bits_digest(&state_)); }

 private:
  XXH3_state_t state_{};
};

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

/// Throws `Error` unless the location stays inside the folder.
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

fs::path external_path(const Model& model, const std::string& location) {
  fs::path target = confined_path(model.folder, location);
  if (!fs::exists(target)) throw Error("the external data file {} is missing", quote(location));
  return target;
}

/// A text may name a base anywhere, since its checksums show that its writer had the bytes.
fs::path embedded_path(const Model& model, const std::string& location) {
  if (!model.base.empty()) return model.base;
  for (const fs::path& path : {model.folder / location, model.folder / fs::path(location).filename()}) {
    if (std::error_code error; fs::exists(path, error)) return path;
  }
  throw Error("the weights are in {}, which is missing; if it has moved, name it with --base",
              quote(location));
}

Error changed_base(const Reference& reference, const Model& model) {
  return Error("{} has changed since this text was made from it: it no longer holds these weights",
               quote(model.base.empty() ? reference.location : model.base.string()));
}

template <class Change>
void change_tensors(Model& model, Storage storage, const Change& change) {
  for_each_tensor(model, [&](const TensorProto& tensor, const std::string&) {
    const auto reference = find_reference(tensor);
    if (reference && reference->storage == storage) change(const_cast<TensorProto&>(tensor), *reference);
  });
}

}  // namespace

Bytes& WeightReader::open(Reference& reference, const TensorProto& tensor) {
  if (reference.storage == Storage::Omitted) throw Error("the text leaves out its data");
  const bool is_embedded = reference.storage == Storage::Embedded;
  if (is_embedded && reference.checksum.empty() && !model_.is_binary) reference.malformed = "xxh3";
  if (!reference.malformed.empty()) {
    throw Error("the reference to its data has no valid {}", quote(reference.malformed));
  }
  auto file = files_.find({reference.storage, reference.location});
  if (file == files_.end()) {
    constexpr size_t most_open_files = 16;
    if (files_.size() == most_open_files) files_.clear();
    const fs::path path = (is_embedded ? embedded_path : external_path)(model_, reference.location);
    file = files_.emplace(std::pair(reference.storage, reference.location), Bytes::of_file(path)).first;
  }
  const std::uint64_t size = file->second.size();
  if (!reference.length)
    reference.length = byte_size(tensor).value_or(size - std::min(size, reference.offset));
  if (reference.offset <= size && *reference.length <= size - reference.offset) return file->second;
  if (is_embedded) throw changed_base(reference, model_);
  throw Error("the external data file {} is too short: it has {} bytes", quote(reference.location), size);
}

void WeightReader::probe(const TensorProto& tensor) {
  if (auto reference = find_reference(tensor)) open(*reference, tensor);
}

void WeightReader::stream(const TensorProto& tensor, const Sink& sink) {
  auto reference = find_reference(tensor).value();
  Bytes& file = open(reference, tensor);
  Checksum checksum;
  const bool is_sealed = reference.storage == Storage::Embedded && !reference.checksum.empty();
  file.stream(reference.offset, reference.length.value(), [&](std::string_view piece) {
    if (is_sealed) checksum.add(piece);
    sink(piece);
  });
  if (is_sealed && checksum.text() != reference.checksum) throw changed_base(reference, model_);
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

void copy_external_data(const Model& model, const std::string& location, const fs::path& folder) {
  Bytes source = Bytes::of_file(external_path(model, location));
  const fs::path target = confined_path(folder, location);
  if (!fs::exists(target)) {
    fs::create_directories(target.parent_path());
    return replace_file(target, [&](const Sink& sink) { source.stream(0, source.size(), sink); });
  }
  Bytes existing = Bytes::of_file(target);
  bool is_same = existing.size() == source.size();
  std::uint64_t at = 0;
  source.stream(0, is_same ? source.size() : 0, [&](std::string_view piece) {
    is_same &= existing.read(std::exchange(at, at + piece.size()), piece.size()) == piece;
  });
  if (!is_same)
    throw Error("cannot copy the external data to {}: a different file is there", quote(target.string()));
}

void seal_references(Model& model, const fs::path& folder) {
  WeightReader weights(model);
  std::map<std::string, std::string> moved;
  change_tensors(model, Storage::Embedded, [&](TensorProto& tensor, const Reference& reference) {
    if (reference.checksum.empty()) {
      Checksum checksum;
      weights.stream(tensor, [&](std::string_view piece) { checksum.add(piece); });
      auto* entry = tensor.add_external_data();
      entry->set_key("xxh3");
      entry->set_value(checksum.text());
    }
    auto [location, is_new] = moved.try_emplace(reference.location);
    if (is_new) {
      // The file's own name is kept even if it is a link: it is the name that users move and copy.
      const fs::path path = fs::absolute(embedded_path(model, reference.location));
      location->second = (fs::proximate(path.parent_path(), fs::absolute(folder / ".")) / path.filename())
                             .lexically_normal()
                             .generic_string();
    }
    for (auto& entry : *tensor.mutable_external_data()) {
      if (entry.key() == "location") entry.set_value(location->second);
    }
  });
}

}  // namespace onnx_lsp
