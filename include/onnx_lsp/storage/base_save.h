#pragma once

// Guards the save of a text over its own base, and records it so that the text still means what it did.

#include "onnx_lsp/storage/weights.h"

namespace onnx_lsp {

class BaseSave {
 public:
  /// `weights` reads the text's weights, and has found its base, which is `target`.
  BaseSave(const Model& text, WeightReader& weights, fs::path target, Notes& notes, ShouldStop should_stop);

  /// Notes that a tensor's data has been copied to a place. The tensor must still have its old reference.
  void note_copy(const TensorProto& tensor, const WeightPlace& to);
  /// Reads the finished draft of the new binary, which takes time and needs no lock.
  void read_draft(const fs::path& draft);
  /// Records the save. From here to the rename, no other save may replace the base. Throws `BaseError` if the
  /// base has a change that the text has not seen.
  void record();

 private:
  using ChecksumsByOffset = std::map<std::uint64_t, std::string>;

  [[nodiscard]] Model read_sealed(const fs::path& file, ChecksumsByOffset& known) const;
  bool has_seen(const Model& replaced, const History& history);
  [[nodiscard]] bool seems_seen(const Model& replaced, const History& history) const;

  const Model& text_;
  WeightReader& weights_;
  const fs::path target_;
  Notes& notes_;
  const ShouldStop should_stop_;
  const fs::file_time_type written_at_start_;
  Model saved_;
  WeightPlaces places_;
  /// These hold the checksums of the base's weights, and of the new binary's.
  ChecksumsByOffset kept_;
  ChecksumsByOffset written_;
};

}  // namespace onnx_lsp
