#pragma once

// Recovers the structure of the source network from what exporters record: its modules and its stack traces.

#include "onnx_lsp/model/index.h"
#include "onnx_lsp/shapes/inference.h"

namespace onnx_lsp {

/// Some nodes that together compute a well-known function, such as an RMS norm, or that are one quantised
/// operator.
struct KnownLayer {
  /// An argument is a value, or a number that is computed from several. One that is left out is neither.
  struct Argument {
    std::string_view name;
    const Value* value = nullptr;
    std::string literal;
  };

  /// The name of the layer's definition, or the operator of a quantised layer.
  std::string_view name;
  /// The nodes in the model's order. The last gives a result.
  std::vector<const Node*> nodes;
  std::vector<Argument> arguments;
  /// The values that are used outside the layer.
  std::vector<const Value*> results;
  /// The results of nodes at the start that only pass on or convert their first input. Others may use them.
  std::vector<const Value*> aliases;
  /// The node that does the work of a quantised layer, and any activation after it. The layer's other nodes
  /// only convert between integers and floats. The list is empty for any other layer.
  std::vector<const Node*> calls;

  [[nodiscard]] bool is_quantized() const { return !calls.empty(); }
  [[nodiscard]] bool has_alias(const Value* value) const { return std::ranges::count(aliases, value) > 0; }
  /// Whether one of the layer's nodes only converts between integers and floats.
  [[nodiscard]] bool is_converter(const Node* node) const {
    return is_quantized() && std::ranges::count(calls, node) == 0;
  }
  /// Names the layer for a reader, as in `rms_norm` or `quantized Conv`.
  [[nodiscard]] std::string title() const { return (is_quantized() ? "quantized " : "") + std::string(name); }
};

/// A part of the network as its author wrote it, such as `layers.0`.
struct Module {
  size_t id = 0;
  std::string name;
  /// The module's Python class. It is empty unless the exporter recorded it.
  std::string class_name;
  /// The module that holds this one. It is null for the module that is a whole scope.
  const Module* parent = nullptr;
  int depth = 0;
  /// The modules directly inside this one, in the order of the data.
  std::vector<const Module*> children;
  /// The module's own nodes, which are in none of its children.
  std::vector<const Node*> nodes;
  /// The number of nodes in the module, its children included.
  size_t node_count = 0;
  /// Whether the module is a block that was found from the graph's structure, and not one of the author's.
  bool is_block = false;
  /// Whether the module is a block that has one of the author's modules in it.
  bool holds_named = false;
  /// The layer that the module is, or null. Such a module is a block that has no children.
  const KnownLayer* layer = nullptr;

  /// Gives the names that lead to the module, joined as in `model/layers.0`. The blocks around it are left
  /// out.
  [[nodiscard]] std::string path() const;
};

/// Gives the innermost module that holds two modules of one scope. Either may be null, and is then ignored.
const Module* common_ancestor(const Module* a, const Module* b);

/// The tree of a model's modules. A node names its module in its own name, as in `/layer.0/attn/MatMul`, or
/// in the exporter's `namespace` metadata. A node that names none goes with its neighbours.
class Modules {
 public:
  /// Finds the modules. With `inference`, a module that has too many parts to take in is divided into blocks.
  /// Each of `layers` becomes a block too.
  explicit Modules(const Index& index, const Inference* inference = nullptr,
                   std::vector<KnownLayer> layers = {});

  [[nodiscard]] const Module& root(const Scope& scope) const { return all_[scope.id]; }
  [[nodiscard]] const Module& of(const Node& node) const { return *of_node_[node.id]; }
  /// Gives every module. Each comes after its parent, unless that is a block.
  [[nodiscard]] const std::deque<Module>& all() const { return all_; }

  /// Finds the modules whose path holds `query`, ignoring case and taking `.` and `/` alike. The result has a
  /// flag for each module id.
  [[nodiscard]] std::vector<bool> matching(std::string_view query) const;

 private:
  class Divider;

  void add_blocks(const Index& index, const Inference& inference, const std::vector<bool>& is_data);
  void add_layers();

  const std::vector<KnownLayer> layers_;
  std::deque<Module> all_;
  std::vector<const Module*> of_node_;
};

/// A line of Python that led to a node.
struct StackFrame {
  std::string_view file;
  int line = 0;
  std::string_view function;
  std::string_view code;
};

/// Reads the stack trace that either of PyTorch's exporters recorded for a node, innermost frame first.
std::vector<StackFrame> stack_trace(const NodeProto& node);

}  // namespace onnx_lsp
