#pragma once

// Gives the structure of a text: its outline, and the stretches that can be folded.

#include <string>
#include <vector>

#include "onnx_lsp/snapshot/snapshot.h"

namespace onnx_lsp {

struct OutlineItem {
  enum class Kind : std::uint8_t { Graph, Function, Group, Input, Output, Initializer, Node };
  Kind kind;
  /// The name to show, which is never blank.
  std::string name;
  std::string detail;
  TextRange range;
  /// The range to select when the item is chosen. It is inside `range`.
  TextRange name_range;
  std::vector<OutlineItem> children;
};

std::vector<OutlineItem> outline(const Snapshot& snapshot);
/// Cuts an outline down to `most` items, or to its top level if that has more. The outer levels are kept
/// first, and an item that holds others before one that does not.
void shorten(std::vector<OutlineItem>& outline, size_t most);

/// A stretch of lines that an editor can fold, counted from 0. `last` is the last line that is hidden, so a
/// closing bracket stays in sight.
struct Fold {
  std::uint32_t first;
  std::uint32_t last;
  /// Whether the lines are a layer that repeats an earlier one, so that they should start folded.
  bool is_repeat = false;
};

std::vector<Fold> folds(const Snapshot& snapshot);

}  // namespace onnx_lsp
