#pragma once

// Tensors whose data is elsewhere. Each says where in its `external_data`, as docs/formats.md specifies.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "onnx_lsp/model/file.h"
#include "onnx_lsp/model/model.h"

namespace onnx_lsp {

/// A tensor with more bytes of data than this is a weight: it is not read to open a model, nor printed.
constexpr std::uint64_t largest_inline_tensor = 512;
constexpr std::string_view embedded_key = "embedded";

enum class Storage : std::uint8_t {
  External,  ///< ONNX's own external data
  Embedded,  ///< inside the binary model that the tensor was read from
  Omitted,   ///< nowhere: the text left it out
};

struct Reference {
  Storage storage = Storage::External;
  std::string location;
  std::uint64_t offset = 0;
  std::optional<std::uint64_t> length;
  /// The number of the `TensorProto` field whose payload the bytes are, or 0 if they are whole fields.
  int field = onnx::TensorProto::kRawDataFieldNumber;
  std::string checksum;
  /// The key of an entry that makes no sense, if there is one.
  std::string malformed;
};

bool is_data_field(int number);
/// Nothing for a tensor that holds its data.
std::optional<Reference> find_reference(const onnx::TensorProto& tensor);
void refer_to_embedded(onnx::TensorProto& tensor, const std::string& location, std::uint64_t offset,
                       std::uint64_t length, int field);
void omit_data(onnx::TensorProto& tensor);

/// Visits each tensor, with the name users know it by: its own, or that of its node's first output.
void for_each_tensor(const Model& model,
                     const std::function<void(const onnx::TensorProto&, const std::string&)>& visit);

/// Reads the data that references point to. Each method throws `Error`, naming the cause, if it cannot.
class WeightReader {
 public:
  explicit WeightReader(const Model& model) : model_(model) {}

  /// Checks that the data is there, without reading it.
  void probe(const onnx::TensorProto& tensor);
  /// Passes on the referenced bytes, then checks them against the reference's checksum.
  void stream(const onnx::TensorProto& tensor, const Sink& sink);
  /// The tensor with its data in it.
  onnx::TensorProto load(const onnx::TensorProto& tensor);

 private:
  /// Also settles the reference's length.
  Bytes& open(Reference& reference, const onnx::TensorProto& tensor);

  const Model& model_;
  std::map<std::pair<Storage, std::string>, Bytes> files_;
};

/// Throws `Error`, naming the tensors, if the model came from a text that left out their data.
void require_data(const Model& model);
/// Reads the weights of one kind of storage into the model.
void inline_weights(Model& model, Storage storage);
/// Copies an external data file to the same place under `folder`. Throws `Error` if another is there.
void copy_external_data(const Model& model, const std::string& location, const std::filesystem::path& folder);
/// Makes embedded references fit to be stored in `folder`: each gets a checksum, and a path from there.
void seal_references(Model& model, const std::filesystem::path& folder);

}  // namespace onnx_lsp
