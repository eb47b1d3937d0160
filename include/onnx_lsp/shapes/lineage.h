#pragma once

#include <vector>

#include "onnx_lsp/model/index.h"

namespace onnx_lsp {

/// The values that follow from some chosen nodes. It grows as inference passes over the nodes in order, and
/// costs nothing while no node is chosen.
class Lineage {
 public:
  explicit Lineage(const Index& index) : value_count_(index.values().size()) {}

  void add(const Value& value);
  void add_outputs(const Node& node);
  /// Adds the node's outputs if it reads a value of the lineage, or its subgraphs or its function return one.
  void pass_through(const Node& node);
  /// Adds the inputs of a subgraph if its node reads a value of the lineage.
  void pass_into(const Scope& body);
  [[nodiscard]] bool is_empty() const { return members_.empty(); }
  [[nodiscard]] bool contains(const Value& value) const { return !members_.empty() && members_[value.id]; }
  [[nodiscard]] bool contains_any(const Values& values) const;

 private:
  void add_all(const Values& values);

  size_t value_count_;
  /// Whether each value is in the lineage, by value id. The list is empty until a value is added.
  std::vector<bool> members_;
};

}  // namespace onnx_lsp
