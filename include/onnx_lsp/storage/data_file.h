#pragma once

// Writes a new file of external data beside a binary that is being saved.

#include <map>

#include "onnx_lsp/storage/weights.h"
#include "onnx_lsp/support/file_draft.h"

namespace onnx_lsp {

/// Gives the size of a tensor's external data. For a dtype that is not known, that is the length which its
/// reference states. Throws `Error` if there is none.
std::uint64_t stored_size(const TensorProto& tensor);
/// Whether a name is `MODEL.data`, `MODEL.2.data` and so on, as those of new data files are.
bool is_data_file_name(const std::string& name, const fs::path& model);

/// The draft of a file of external data, in which weights are laid one after another.
class DataFile {
 public:
  /// Takes the first name that is free, or whose file `may_replace` allows to go: `preferred` unless it is
  /// empty, and then `MODEL.data`, `MODEL.2.data` and so on.
  DataFile(const fs::path& model, const std::string& preferred,
           const std::function<bool(const fs::path&)>& may_replace);

  /// Copies a tensor's data into the file, in the layout of `raw_data`, and gives its offset there.
  /// `on_piece` sees each piece first. Tensors that shared external data go on sharing it.
  std::uint64_t add(WeightReader& weights, const TensorProto& tensor, const Sink& on_piece);
  /// Ends the file, and gives its name. If a file that could not be replaced already holds the same bytes,
  /// that one is named and the draft is dropped.
  std::string finish();
  /// Gives the draft that is still to be committed, or null.
  FileDraft* draft() { return draft_ ? &*draft_ : nullptr; }

 private:
  fs::path path_;
  std::vector<fs::path> passed_over_;
  std::optional<FileDraft> draft_;
  std::uint64_t size_ = 0;
  /// The new offsets of external data, by its old location, offset and size, and whether it is recast.
  std::map<std::tuple<std::string, std::uint64_t, std::uint64_t, bool>, std::uint64_t> offsets_;
};

/// Makes a tensor refer to external data, in place of whatever data or reference it had.
void refer_to_external(TensorProto& tensor, const std::string& location, std::uint64_t offset);

}  // namespace onnx_lsp
