#include "onnx_lsp/storage/base_save.h"

#include "onnx_lsp/model/recast.h"
#include "onnx_lsp/storage/binary.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {

BaseSave::BaseSave(const Model& text, WeightReader& weights, fs::path target, Notes& notes,
                   ShouldStop should_stop)
    : text_(text),
      weights_(weights),
      target_(std::move(target)),
      notes_(notes),
      should_stop_(std::move(should_stop)),
      written_at_start_(stamp_of(target_).written) {}

void BaseSave::note_copy(const TensorProto& tensor, const WeightPlace& to) {
  const auto reference = find_reference(is_recast(tensor) ? before_recasting(tensor) : tensor);
  if (!reference || reference->storage != Storage::Embedded) return;
  if (const WeightPlace from = weights_.place(*reference); is_same_file(from.file, target_))
    kept_[from.offset] = reference->checksum;
  // A weight whose bytes changed on the way is nowhere now, so the history keeps it as one that was dropped.
  const bool has_raw_layout = reference->field == TensorProto::kRawDataFieldNumber ||
                              reference->field == TensorProto::kFloatDataFieldNumber ||
                              reference->field == TensorProto::kDoubleDataFieldNumber;
  if (is_recast(tensor) || (!to.file.empty() && !has_raw_layout)) return;
  places_[reference->checksum].insert(to);
  if (to.file.empty()) written_[to.offset] = reference->checksum;
}

/// Reads a binary, and gives each of its weights its checksum. The weights that are `known` are not read.
Model BaseSave::read_sealed(const fs::path& file, ChecksumsByOffset& known) const {
  Model model = read_binary(file);
  WeightReader weights(model);
  change_tensors(model, Storage::Embedded, [&](TensorProto& tensor, const Reference& reference) {
    std::string& checksum = known[reference.offset];
    if (checksum.empty()) checksum = weights.checksum(tensor, should_stop_);
    set_entry(tensor, checksum_key, checksum);
  });
  return model;
}

/// Whether the binary that is about to be replaced, weights and all, is the one that the text was made from,
/// or one that the text wrote.
bool BaseSave::has_seen(const Model& replaced, const History& history) {
  const std::string version = version_of(replaced);
  if (version == text_.made_from->version) return true;
  const bool is_own = history.has_written(version);
  // Neither standard input nor a copy of an editor's text can be told from a text that missed that save.
  if (is_own ? text_.path.filename() == "-" : history.has_its_window_written(version)) {
    notes_.push_back(fmt::format("this replaces an earlier save to {} from {}",
                                 quote(target_.filename().string()),
                                 is_own ? "standard input" : "the editor that made this text"));
    return true;
  }
  return is_own || (text_.made_from->version.empty() && seems_seen(replaced, history));
}

/// Does for a text that names no version what can be done: it compares the weights that the text or its
/// history has.
bool BaseSave::seems_seen(const Model& replaced, const History& history) const {
  const std::string& checksum = replaced.made_from->checksum;
  const auto saved = history.places(checksum);
  if (saved && std::ranges::all_of(kept_, [&](const auto& weight) { return saved->contains(weight.second); }))
    return true;
  bool is_original = checksum == text_.made_from->checksum;
  for_each_reference(text_, Storage::Embedded, [&](const TensorProto&, const Reference& reference) {
    if (reference.location != text_.made_from->location) return;
    const auto there = kept_.find(reference.offset);
    is_original &= there != kept_.end() && there->second == reference.checksum;
  });
  return is_original;
}

void BaseSave::read_draft(const fs::path& draft) {
  saved_ = read_sealed(draft, written_);
  for (const auto& [offset, checksum] : written_) places_[checksum].insert({"", offset});
}

void BaseSave::record() {
  const auto changed = [&] { return BaseError(BaseError::Cause::Changed, text_, target_); };
  if (stamp_of(target_).written != written_at_start_) throw changed();
  const Model replaced = read_sealed(target_, kept_);
  const History& history = weights_.base()->history();
  if (!has_seen(replaced, history)) throw changed();
  try {
    history.record(replaced, saved_, places_);
  } catch (const std::runtime_error& error) {
    notes_.push_back(
        fmt::format("make the text again before the next save, since no record of this one could be kept: {}",
                    error.what()));
  }
}

}  // namespace onnx_lsp
