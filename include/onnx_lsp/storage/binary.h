#pragma once

// Reads and encodes binary models without holding their weights in memory.

#include <string>

#include <climits>
#include <deque>
#include <variant>
#include "onnx_lsp/model/model.h"
#include "onnx_lsp/support/file.h"

namespace onnx_lsp {

/// Reads a binary model without reading its weights: each large tensor gets a reference to its bytes in
/// `location`. With no location, the weights are kept. Throws `Error` if the bytes are not a model.
Model read_binary(Bytes& bytes, const std::string& location);

/// Reads a binary model from a file, and gives each large tensor a reference to its bytes in that file.
Model read_binary(const fs::path& file);
/// Gives the checksum of a binary's bytes that are not weights, as a base line has it.
std::string checksum_of_binary(const fs::path& file);

/// The most bytes that protobuf reads as one message.
constexpr std::uint64_t largest_binary = INT_MAX;

/// Throws `Error` if the model nests too deeply for protobuf to read it back.
void require_shallow(const onnx::ModelProto& model);

/// A model's encoding, of which the weights are still in the files that hold them.
class Encoding {
 public:
  /// A reference to external data stays one, unless it is recast or `embeds_external_data` is set.
  explicit Encoding(const Model& model, bool embeds_external_data = false);
  [[nodiscard]] std::uint64_t size() const { return size_; }
  /// Writes the encoding in order. `sink` gets the bytes that are at hand, and `write_weight` is called for
  /// each tensor whose data comes next.
  void write(const Sink& sink, const std::function<void(const TensorProto&)>& write_weight) const;

 private:
  class Builder;

  std::deque<std::variant<std::string, TensorProto>> pieces_;
  std::uint64_t size_ = 0;
};

}  // namespace onnx_lsp
