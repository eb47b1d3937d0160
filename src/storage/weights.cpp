#include "onnx_lsp/storage/weights.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/narrow_floats.h"
#include "onnx_lsp/model/recast.h"
#include "onnx_lsp/storage/weight_files.h"
#include "onnx_lsp/storage/wire.h"
#include "onnx_lsp/support/error.h"
#include "onnx_lsp/support/platform.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// A binary's references have no checksums, and mean nothing once an exporter has written it again.
void require_unchanged(const Model& model) {
  if (model.written && stamp_of(model.base).written != *model.written)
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
  const fs::path folder = resolved_folder(start);
  const fs::path relative = fs::path(location).lexically_normal();
  const bool climbs =
      relative.has_root_path() || *relative.begin() == ".." || location.find('\0') != std::string::npos;
  std::error_code error;
  const fs::path target = climbs ? fs::path() : follow_links(folder / relative, error);
  if (error) throw Error("cannot read {}: {}", quote(location), words_for(error));
  if (climbs || !(is_inside(target, (folder / "").parent_path()) || is_in_cache_blobs(target, folder))) {
    throw Error("the external data file {} is outside the model's folder", quote(location));
  }
  return target;
}

const std::optional<Base>& WeightReader::base() {
  try {
    if (!base_ && !base_failure_) {
      if (model_.made_from) note_search_for(model_.made_from->location);
      base_ = Base::find(model_);
    }
  } catch (const Error&) {
    base_failure_ = std::current_exception();
  }
  if (base_failure_) std::rethrow_exception(base_failure_);
  return *base_;
}

void WeightReader::note_search_for(const std::string& location) {
  for (const fs::path& path : base_search_paths(model_, location)) sought_.add(path);
}

std::vector<WeightPlace> WeightReader::possible_places(const Reference& reference) {
  if (reference.storage == Storage::External) return {{external_path(reference.location), reference.offset}};
  if (reference.location == new_weights_location && !model_.new_weights.empty())
    return {{model_.new_weights, reference.offset}};
  if (model_.is_binary && !model_.base.empty()) return {{model_.base, reference.offset}};
  if (model_.made_from && model_.made_from->location == reference.location) {
    if (const auto& found = base()) return found->places(reference.checksum, reference.offset);
  }
  // A text may name a file anywhere, since its checksums show that its writer had the bytes.
  note_search_for(reference.location);
  const auto files = base_candidates(model_, reference.location);
  if (files.empty()) throw BaseError(BaseError::Cause::Missing, model_, reference.location);
  return {{files.front(), reference.offset}};
}

WeightPlace WeightReader::place(const Reference& reference) {
  const std::vector<WeightPlace> places = possible_places(reference);
  if (places.size() == 1) return places.front();
  if (const auto known = verified_.find(reference.checksum); known != verified_.end()) return known->second;
  const auto holds_it = [&](const WeightPlace& each) {
    const std::uint64_t length = reference.length.value_or(0);
    if (is_absent(each.file) || each.offset > file(each.file).size() ||
        length > file(each.file).size() - each.offset)
      return false;
    Checksum checksum;
    file(each.file).stream(each.offset, length, [&](std::string_view piece) { checksum.add(piece); });
    return checksum.text() == reference.checksum;
  };
  // The last place needs no trial: the weight is checked again when it is read from there.
  return verified_[reference.checksum] = *std::find_if(places.begin(), std::prev(places.end()), holds_it);
}

fs::path WeightReader::external_path(const std::string& location) {
  if (const auto known = external_paths_.find(location); known != external_paths_.end()) return known->second;
  // A file of that name beside the text may be left from another version of the model.
  const auto look_in = [&](const fs::path& folder) {
    fs::path found = confined_path(folder, location);
    sought_.add(folder / location);
    return found;
  };
  fs::path target = look_in(base() ? base()->file().parent_path() : model_.folder);
  if (is_absent(target)) target = look_in(model_.folder);
  if (is_absent(target)) throw Error("the external data file {} is missing", quote(location));
  if (is_lfs_pointer(target))
    throw Error("the external data file {} is a Git LFS pointer; run `git lfs pull` to get the weights",
                quote(location));
  return external_paths_[location] = target;
}

void WeightReader::require_well_formed(const Reference& reference) const {
  if (reference.storage == Storage::Omitted) throw Error("the text leaves out its data");
  const bool lacks_checksum =
      reference.storage == Storage::Embedded && reference.checksum.empty() && !model_.is_binary;
  if (lacks_checksum || !reference.malformed.empty())
    throw Error("the reference to its data has no valid {}",
                quote(lacks_checksum ? checksum_key : reference.malformed));
}

Bytes& WeightReader::file(const fs::path& path) {
  if (const auto found = files_.find(path); found != files_.end()) return found->second;
  if (constexpr size_t most_open_files = 16; files_.size() == most_open_files) files_.clear();
  sought_.add(path);
  return files_.emplace(path, Bytes::of_file(path)).first->second;
}

Bytes& WeightReader::open_at(const WeightPlace& where, Reference& reference, const TensorProto& tensor) {
  Bytes& bytes = file(where.file);
  const std::uint64_t size = bytes.size();
  reference.offset = where.offset;
  if (!reference.length)
    reference.length = byte_size(tensor).value_or(size - std::min(size, reference.offset));
  if (reference.offset <= size && *reference.length <= size - reference.offset) return bytes;
  if (reference.storage == Storage::Embedded) throw BaseError(BaseError::Cause::Changed, model_, where.file);
  throw Error("the external data file {} is too short: it has {} bytes", quote(reference.location), size);
}

Bytes& WeightReader::open(Reference& reference, const TensorProto& tensor) {
  require_well_formed(reference);
  if (is_recast(tensor)) throw Error("no file holds the converted data of {}", quote(tensor.name()));
  const auto needed = byte_size(tensor);
  if (reference.storage == Storage::External && reference.length && needed && reference.length != needed)
    throw Error("the external data of {} has a length of {} bytes, and its shape needs {}",
                quote(tensor.name()), *reference.length, *needed);
  return open_at(place(reference), reference, tensor);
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
  if (is_recast(tensor)) return probe(before_recasting(tensor));
  auto reference = find_reference(tensor);
  if (!reference) return;
  require_well_formed(*reference);
  open_at(possible_places(*reference).front(), *reference, tensor);
}

std::optional<std::string> WeightReader::length_doubt(const TensorProto& tensor) {
  auto reference = find_reference(tensor);
  if (!reference || reference->storage != Storage::External || reference->length) return std::nullopt;
  const std::uint64_t available = open(*reference, tensor).size() - reference->offset;
  if (available == reference->length && !reference->has_zero_length) return std::nullopt;
  return fmt::format(
      "its external data has {}, and {} has {} bytes for it where its shape needs {}; ONNX Runtime "
      "takes what the shape needs, and the onnx package fails",
      reference->has_zero_length ? "a length of 0" : "no length", quote(reference->location), available,
      reference->length.value_or(0));
}

void WeightReader::stream(const TensorProto& tensor, const Sink& sink) {
  if (std::string recast; is_recast(tensor)) {
    const TensorProto source = before_recasting(tensor);
    return stream(source, [&](std::string_view floats) {
      recast_floats(floats, source.data_type(), tensor.data_type(), recast);
      sink(recast);
    });
  }
  auto reference = find_reference(tensor).value();
  const Reference as_written = reference;
  Bytes& bytes = open(reference, tensor);
  require_unchanged(model_);
  Checksum checksum;
  const bool is_sealed = reference.storage == Storage::Embedded && !reference.checksum.empty();
  bytes.stream(reference.offset, reference.length.value(), [&](std::string_view piece) {
    if (is_sealed) checksum.add(piece);
    sink(piece);
  });
  if (is_sealed && checksum.text() != reference.checksum)
    throw BaseError(BaseError::Cause::Changed, model_, possible_places(as_written).front().file);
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

TensorProto read_stored(const Model& model, const TensorProto& stored) {
  TensorProto tensor;
  tensor.set_data_type(stored.data_type());
  *tensor.mutable_dims() = stored.dims();
  tensor.set_raw_data(raw_bytes(WeightReader(model).load(stored)));
  if (bit_width(tensor.data_type()) != 0 && byte_size(tensor) != tensor.raw_data().size())
    throw Error("the data of {} does not fit its shape", quote(stored.name()));
  return tensor;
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

void inline_weights(Model& model, Storage storage, Notes& notes) {
  WeightReader weights(model);
  bool has_doubt = false;
  change_tensors(model, storage, [&](TensorProto& tensor, const Reference&) {
    if (const auto doubt = weights.length_doubt(tensor); doubt && !std::exchange(has_doubt, true))
      notes.push_back(fmt::format("{}: {}", quote(tensor.name()), *doubt));
    tensor = weights.load(tensor);
  });
}

void seal_references(Model& model, const std::optional<fs::path>& folder, const ShouldStop& should_stop) {
  std::map<std::string, std::string> moved;
  const auto from_folder = [&](const std::string& location) {
    const auto [entry, is_new] = moved.try_emplace(location, location);
    if (!is_new) return entry->second;
    for (const fs::path& file : base_candidates(model, location) | std::views::take(1)) {
      // The file's own name is kept even if it is a link: it is the name that users move and copy.
      fs::path parent = fs::absolute(file).parent_path();
      if (folder) parent = resolved(parent).lexically_proximate(resolved_folder(*folder));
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

std::string version_of(const Model& model) {
  Checksum version;
  version.add(model.made_from->checksum);
  for_each_tensor(model, [&](const TensorProto& tensor, const std::string&) {
    if (const auto reference = find_reference(tensor)) version.add(reference->checksum);
  });
  return version.text();
}

}  // namespace onnx_lsp
