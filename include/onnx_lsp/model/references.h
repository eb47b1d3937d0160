#pragma once

// Reads and writes the references of tensors whose data is elsewhere. Each such tensor says where in its
// `external_data`, as docs/formats.md specifies.

#include <functional>
#include <optional>
#include <string>

#include "onnx_lsp/model/model.h"

namespace onnx_lsp {

/// The start of the comment in which a text names the binary that it was made from.
constexpr std::string_view base_mark = "# onnx-lsp base:";

/// A tensor with more bytes of data than this is a weight: it is not read to open a model, nor printed.
constexpr std::uint64_t largest_inline_tensor = 512;
/// The key in `external_data` that marks data inside a binary model. Its value names the field that held it.
constexpr std::string_view embedded_key = "embedded";
/// The key in `external_data` that marks data which a text left out.
constexpr std::string_view omitted_key = "omitted";
/// The key in `external_data`, and in a base line, whose value is a checksum.
constexpr std::string_view checksum_key = "xxh3";

/// The location of an embedded reference into `Provenance::new_weights`. No file or text that we write has
/// it.
constexpr std::string_view new_weights_location = "<new weights>";

/// Where the data of a tensor is, if the tensor does not hold it.
enum class Storage : std::uint8_t {
  /// The data is in a file of ONNX's own external data.
  External,
  /// The data is inside the binary model that the tensor was read from.
  Embedded,
  /// The data is nowhere, since the text left it out.
  Omitted,
};

/// What a tensor's `external_data` says of where its bytes are.
struct Reference {
  Storage storage = Storage::External;
  std::string location;
  std::uint64_t offset = 0;
  std::optional<std::uint64_t> length;
  /// Whether external data states a length of 0 for a tensor that has elements. ONNX Runtime takes that as no
  /// length.
  bool has_zero_length = false;
  /// The number of the `TensorProto` field whose payload the bytes are, or 0 if they are whole fields.
  int field = TensorProto::kRawDataFieldNumber;
  std::string checksum;
  /// The key of an entry that makes no sense, if there is one.
  std::string malformed;
};

/// Whether the `TensorProto` field with this number holds elements, as `raw_data` and `float_data` do.
bool is_data_field(int number);
/// Reads a tensor's reference. Returns nothing for a tensor that holds its data.
std::optional<Reference> find_reference(const TensorProto& tensor);
/// Makes a tensor refer to bytes inside the binary at `location`. `field` is as in `Reference`.
void refer_to_embedded(TensorProto& tensor, const std::string& location, std::uint64_t offset,
                       std::uint64_t length, int field);
/// Marks a tensor as one whose data was left out.
void omit_data(TensorProto& tensor);
/// Adds an entry to a tensor's `external_data`, or changes the one that has the key.
void set_entry(TensorProto& tensor, std::string_view key, std::string_view value);

/// Visits each tensor, with the name users know it by: its own, or that of its node's first output.
void for_each_tensor(const Model& model,
                     const std::function<void(const TensorProto&, const std::string&)>& visit);
void for_each_tensor(const NodeProto& node,
                     const std::function<void(const TensorProto&, const std::string&)>& visit);
/// Does the same for a function that changes the tensors.
void change_tensors(Model& model, const std::function<void(TensorProto&, const std::string&)>& change);

/// Calls `visit` on each tensor of a model whose data has this kind of storage.
void for_each_reference(const Model& model, Storage storage,
                        const std::function<void(const TensorProto&, const Reference&)>& visit);
/// Does the same for a function that changes the tensors.
void change_tensors(Model& model, Storage storage,
                    const std::function<void(TensorProto&, const Reference&)>& change);

}  // namespace onnx_lsp
