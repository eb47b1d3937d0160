#pragma once

// Finds the binary that a text was made from, its base. docs/formats.md says how a base is named and found.

#include <vector>

#include "onnx_lsp/storage/history.h"
#include "onnx_lsp/support/error.h"

namespace onnx_lsp {

/// The error for a text whose base is not as the text left it. An editor offers a way on for each cause.
struct BaseError : Error {
  enum class Cause : std::uint8_t { Changed, Missing };

  BaseError(Cause cause, const Provenance& text, const fs::path& file);

  Cause cause;
  fs::path file;
};

/// A text's base, whose bytes other than weights are those that the text was made from, or those that a save
/// of the text wrote. Each weight is checked against its own checksum when it is read.
class Base {
 public:
  /// Finds a text's base. Returns nothing if the text names none, no file is there, or an optional base has
  /// changed. Throws `BaseError` if any other base has changed.
  static std::optional<Base> find(const Provenance& text);

  /// Whether a file would do as the base of a text that names one.
  static bool is_at(const Provenance& text, const fs::path& file);

  [[nodiscard]] const fs::path& file() const { return file_; }
  [[nodiscard]] const History& history() const { return history_; }
  /// Reads the model that the text was made from, even if a save has since replaced it.
  [[nodiscard]] Model original() const;
  /// Lists the places where a weight that the text refers to may be now, the most likely first.
  [[nodiscard]] std::vector<WeightPlace> places(const std::string& checksum, std::uint64_t offset) const;

 private:
  Base(const fs::path& file, const Provenance& text);

  fs::path file_;
  const Provenance* text_;
  History history_;
  /// Whether the file has the checksum that the text's base line has.
  bool is_as_made_ = false;
  /// Where a save of the text put the weights. It is set only if such a save wrote a binary that has the
  /// file's checksum.
  std::optional<WeightPlaces> saved_places_;
};

/// Lists the existing files that a location in a text may mean, the most likely first.
std::vector<fs::path> base_candidates(const Provenance& text, const std::string& location);
/// Gives the paths at which `base_candidates` looks, whether or not a file is there.
std::vector<fs::path> base_search_paths(const Provenance& text, const std::string& location);

}  // namespace onnx_lsp
