#pragma once

#include <absl/container/flat_hash_set.h>
#include <google/protobuf/arena.h>
#include <onnx/onnx_pb.h>

#include <filesystem>
#include <memory>
#include <string_view>

namespace onnx_lsp {

template <class Message>
using Repeated = google::protobuf::RepeatedPtrField<Message>;

/// Graphs nest no deeper than this, nor do types. Protobuf itself reads about 32 levels of subgraph.
constexpr int max_nesting = 64;

/// A model, whatever it was read from. Its large tensors hold references in place of data (see weights.h).
class Model {
 public:
  [[nodiscard]] const onnx::ModelProto& proto() const { return *proto_; }
  onnx::ModelProto& proto() { return *proto_; }

  /// Where the paths in its weight references start.
  std::filesystem::path folder;
  /// The binary that holds its embedded weights, where that is not the one they name.
  std::filesystem::path base;
  /// Read from a binary, so its embedded references are ours and need no checksum.
  bool is_binary = false;
  /// Text without a model's header: its opsets, and the functions it calls, may be missing.
  bool is_fragment = false;
  /// Node lines without a graph around them: they may use values from outside.
  bool is_open = false;
  /// The words of the lines that do not parse. A name among them may be defined there.
  absl::flat_hash_set<std::string> unparsed_words;

 private:
  std::unique_ptr<google::protobuf::Arena> arena_ = std::make_unique<google::protobuf::Arena>();
  onnx::ModelProto* proto_ = google::protobuf::Arena::Create<onnx::ModelProto>(arena_.get());
};

/// Calls `visit` on each graph in a node's attributes, with the attribute.
template <class Visit>
void for_each_body(const onnx::NodeProto& node, const Visit& visit) {
  for (const auto& attribute : node.attribute()) {
    if (attribute.has_g()) visit(attribute.g(), attribute);
    for (const auto& graph : attribute.graphs()) visit(graph, attribute);
  }
}

inline const onnx::AttributeProto* find_attribute(const Repeated<onnx::AttributeProto>& attributes,
                                                  std::string_view name) {
  for (const auto& attribute : attributes) {
    if (attribute.name() == name) return &attribute;
  }
  return nullptr;
}

/// What is left of a line that does not parse: its outputs exist, and nothing is known or said of them.
inline bool is_broken(const onnx::NodeProto& node) { return !node.has_op_type(); }

}  // namespace onnx_lsp
