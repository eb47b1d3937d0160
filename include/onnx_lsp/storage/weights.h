#pragma once

// Reads the data of tensors that only refer to it.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "onnx_lsp/model/model.h"
#include "onnx_lsp/model/references.h"
#include "onnx_lsp/storage/base.h"
#include "onnx_lsp/support/file.h"

namespace onnx_lsp {

/// Reads the data that references point to. Each method throws `Error`, naming the cause, if it cannot.
class WeightReader {
 public:
  explicit WeightReader(const Model& model) : model_(model) {}

  /// Checks that a tensor's data is there, without reading it.
  void probe(const TensorProto& tensor);
  /// Says why loaders disagree on an external tensor whose length is not stated, if they do.
  std::optional<std::string> length_doubt(const TensorProto& tensor);
  /// Passes a tensor's referenced bytes to `sink`, and then checks them against the reference's checksum.
  void stream(const TensorProto& tensor, const Sink& sink);
  std::string checksum(const TensorProto& tensor, const ShouldStop& should_stop = {});
  /// Gives the model's base, which is sought only once. Every call throws if the base has changed.
  const std::optional<Base>& base();
  /// Opens the file that holds a tensor's data, and settles the reference's offset and length. The result is
  /// valid until the next call.
  Bytes& open(Reference& reference, const TensorProto& tensor);
  /// Finds where an embedded weight is now. If it may be in several places, they are read to find out.
  WeightPlace place(const Reference& reference);
  /// Finds an external data file beside the model's base, or else in the model's own folder.
  fs::path external_path(const std::string& location);
  /// Gives a copy of a tensor with its data read in.
  TensorProto load(const TensorProto& tensor);
  /// Gives the paths at which the base and the weights have been sought so far, found or not.
  [[nodiscard]] const FileStamps& files_sought() const { return sought_; }

 private:
  void note_search_for(const std::string& location);
  std::vector<WeightPlace> possible_places(const Reference& reference);
  Bytes& open_at(const WeightPlace& where, Reference& reference, const TensorProto& tensor);
  Bytes& file(const fs::path& path);
  void require_well_formed(const Reference& reference) const;

  const Model& model_;
  std::optional<std::optional<Base>> base_;
  std::exception_ptr base_failure_;
  /// The places that were found by reading, by the weight's checksum.
  std::map<std::string, WeightPlace> verified_;
  std::map<std::string, fs::path> external_paths_;
  std::map<fs::path, Bytes> files_;
  FileStamps sought_;
};

/// Reads a tensor of a model, wherever its data is, into `raw_data`.
TensorProto read_stored(const Model& model, const TensorProto& stored);
/// Throws `Error`, naming the tensors, if the model came from a text that left out their data.
void require_data(const Model& model);
/// Reads the weights of one kind of storage into the model.
void inline_weights(Model& model, Storage storage, Notes& notes);
/// Gives the path of a model's external data file. Throws `Error` unless that is inside the model's folder.
fs::path confined_path(const fs::path& folder, const std::string& location);
/// Makes embedded references and the base line fit to be stored in `folder`: each gets a checksum, and a path
/// from there. With no folder, the paths are absolute.
void seal_references(Model& model, const std::optional<fs::path>& folder, const ShouldStop& should_stop = {});

/// Gives the checksum of a whole binary, weights included. Its references must have their checksums.
std::string version_of(const Model& model);

}  // namespace onnx_lsp
