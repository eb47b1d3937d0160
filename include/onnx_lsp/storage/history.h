#pragma once

// Keeps records of saves and of editors' texts, in the user's state folder.

#include <map>
#include <optional>
#include <set>
#include <string>

#include "onnx_lsp/model/model.h"

namespace onnx_lsp {

/// Where a weight's bytes are.
struct WeightPlace {
  fs::path file;
  std::uint64_t offset = 0;

  auto operator<=>(const WeightPlace&) const = default;
};

/// The places of weights, by their checksums. Each file is named from the model's folder, and an empty name
/// means the model itself.
using WeightPlaces = std::map<std::string, std::set<WeightPlace>>;

/// What is kept when a text is saved over its base, so that the text, and each earlier version of it, still
/// means what it did: the base without its weights, where those went, and the ones that were dropped.
/// A binary is known here by its checksum, and never by its path or its time.
class History {
 public:
  /// Opens the history of a text that names a base, given where that base is now.
  History(const Provenance& text, const fs::path& base);

  /// Gives the places where this text's saves put the weights of the binaries that have this checksum.
  /// Returns nothing if no save of this text wrote such a binary.
  [[nodiscard]] std::optional<WeightPlaces> places(const std::string& checksum) const;
  /// Names the file that holds a replaced binary without its weights.
  [[nodiscard]] fs::path original(const std::string& checksum) const {
    return folder_ / (checksum + ".base");
  }
  /// Names the file that holds a weight which a save dropped.
  [[nodiscard]] fs::path dropped(const std::string& checksum) const {
    return folder_ / (checksum + ".weight");
  }

  /// Whether a save of this text wrote the binary that has this version.
  [[nodiscard]] bool has_written(const std::string& version) const;
  /// Whether the editor window that this text file was copied from wrote the binary that has this version.
  [[nodiscard]] bool has_its_window_written(const std::string& version) const;

  /// Records a save before it takes effect. `replaced` is the binary that it replaces, with the checksums of
  /// its weights. `saved` is the new binary, likewise, and `places` says where its weights are.
  void record(const Model& replaced, const Model& saved, WeightPlaces places) const;

 private:
  /// Names the folder of the text that was made from a binary, or a file that holds the name of that folder.
  [[nodiscard]] fs::path entry(const std::string& owner, const std::string& checksum) const;
  /// Names the empty file which says that an owner's save wrote a version.
  [[nodiscard]] fs::path receipt(const std::string& owner, const std::string& version) const;

  /// A name that tells this text from others that were made from the same base.
  std::string owner_;
  /// The owner of the editor's text that this text was first made as. It is empty if no editor made the text.
  std::string window_owner_;
  std::string base_checksum_;
  fs::path folder_;
};

/// The two versions of an editor's text that are kept: as it was read from its model, and as it was last
/// saved.
enum class TextAs : std::uint8_t { Read, Saved };

/// Keeps a text of an editor's window, to merge later edits from. A text that is read anew has not been
/// saved. A failure to keep it is no error.
void remember_text(const BaseLine& base, TextAs version, std::string_view text);
/// Gives the text that was last remembered under this base line, or nothing if none is kept.
std::optional<std::string> remembered_text(const BaseLine& base, TextAs version);

}  // namespace onnx_lsp
