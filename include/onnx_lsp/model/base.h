#pragma once

#include <map>
#include "onnx_lsp/model/error.h"
#include "onnx_lsp/model/model.h"

namespace onnx_lsp {

// The binary that a text was made from. docs/formats.md says how it is named and found.

constexpr std::string_view base_mark = "# onnx-lsp base:";

/// Where a weight's bytes are now.
struct WeightPlace {
  std::filesystem::path file;
  std::uint64_t offset = 0;
};

/// By checksum.
using WeightPlaces = std::map<std::string, WeightPlace>;

/// What is kept when a text is saved over its base, so that the text, and each earlier version of it, still
/// means what it did: the base without its weights, where those went, and the ones that were dropped.
class History {
 public:
  History(const std::filesystem::path& base, const std::string& owner);

  /// Nothing unless a save of the owner's wrote the binary that has this checksum.
  [[nodiscard]] std::optional<WeightPlaces> places(const std::string& checksum) const;
  /// Whether that save is what last changed the file.
  [[nodiscard]] bool wrote_last(const std::string& checksum) const;
  [[nodiscard]] std::filesystem::path original(const std::string& checksum) const {
    return folder_ / (checksum + ".base");
  }
  [[nodiscard]] std::filesystem::path dropped(const std::string& checksum) const {
    return folder_ / (checksum + ".weight");
  }
  /// Before `draft` replaces the base. `kept` has the checksums of the base's weights that are in it, by
  /// offset.
  void record(const std::filesystem::path& draft, const WeightPlaces& places,
              const std::map<std::uint64_t, std::string>& kept, const ShouldStop& should_stop) const;

 private:
  std::filesystem::path base_;
  std::filesystem::path folder_;
};

/// A text's base, found and shown to be the one that the text was made from, or a save of that text.
class Base {
 public:
  /// Nothing if the text names none, or no file is there. Throws `Error` if the file has changed.
  static std::optional<Base> find(const Provenance& text);

  [[nodiscard]] const std::filesystem::path& file() const { return file_; }
  /// The model that the text was made from.
  [[nodiscard]] Model original() const;
  /// Of the weight that a reference of the text names.
  [[nodiscard]] WeightPlace place(const std::string& checksum, std::uint64_t offset) const;

 private:
  Base(const std::filesystem::path& file, const Provenance& text)
      : file_(file), text_(&text), history_(file, text.owner) {}

  std::filesystem::path file_;
  const Provenance* text_;
  History history_;
  /// Set if the text has been saved over it.
  std::optional<WeightPlaces> places_;
};

/// The files that a location may mean, of those that exist.
std::vector<std::filesystem::path> base_candidates(const Provenance& text, const std::string& location);
Error changed_base(const std::filesystem::path& file);

}  // namespace onnx_lsp
