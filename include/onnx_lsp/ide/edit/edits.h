#pragma once

#include <string>
#include <vector>
#include "onnx_lsp/editing/change_set.h"
#include "onnx_lsp/snapshot/snapshot.h"

namespace onnx_lsp {

using Edits = std::vector<TextEdit>;

/// Spells changes to a model as edits to its text, and collects them until `finish`. It is the one part of a
/// feature that knows the dialect.
class Editor {
 public:
  /// Starts to edit a snapshot's text. Throws `Error` for the view of a binary, which cannot be edited.
  explicit Editor(const Snapshot& snapshot);

  /// Spells a set of changes as the smallest edits, and returns them as `finish` does. A node's subgraphs,
  /// and the weights, must not be among the changes.
  Edits spell(const ChangeSet& changes);
  /// Spells a value's name in the text's dialect.
  [[nodiscard]] std::string value(std::string_view name) const;
  [[nodiscard]] std::string operator_of(const NodeProto& node) const;

  /// Replaces the text of a part. It does nothing if the text does not have the part.
  void replace(const Part& part, std::string text);
  void replace(TextRange range, std::string text) { edits_.push_back({range, std::move(text)}); }
  void replace_node(const Node& node, const NodeProto& with);
  void add_output(const Value& value);

  /// Widens a range to its whole lines and the comments that belong to it. Returns nothing if the range
  /// shares a line with other code.
  [[nodiscard]] std::optional<TextRange> own_lines(TextRange range) const;
  /// Returns the edits in the order of the text, and leaves the editor ready for others.
  Edits finish();

 private:
  [[nodiscard]] std::string type(const onnx::TypeProto& type) const;
  [[nodiscard]] std::string attribute(const AttributeProto& attribute) const;
  [[nodiscard]] std::string node_text(const NodeProto& node) const;
  /// Gives the range of a node without the display dialect's number and name.
  [[nodiscard]] TextRange statement(const Node& node) const;
  void spell_node(const Node& node, const NodeProto& changed);
  void spell_attributes(const Node& node, const NodeProto& changed);
  void spell_order(const Scope& scope, const std::vector<int>& order);
  void add_opset(const ChangeSet::Import& import);
  void remove_declarations(const Value& value);
  void remove_attribute(const Node& node, const AttributeProto& attribute);
  void append(TextRange list, const std::string& item);
  void remove_lines(TextRange range);
  void remove_items();

  const Snapshot& snapshot_;
  const Text& text_;
  const SourceMap& map_;
  bool is_display_;
  Edits edits_;
  std::vector<TextRange> removed_items_;
};

}  // namespace onnx_lsp
