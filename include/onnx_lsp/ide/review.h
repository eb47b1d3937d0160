#pragma once

// Describes a rewrite for someone who must decide whether to keep it.

#include "onnx_lsp/snapshot/snapshot.h"

namespace onnx_lsp {

/// One measure of a model, in words, before and after a rewrite.
struct Measure {
  std::string name;
  std::string before;
  std::string after;
  /// The change as a percentage, or empty if there is none or it is not known.
  std::string change;
};

struct Measures {
  std::vector<Measure> rows;
  /// The sizes of dynamic dimensions at which the costs were counted, or empty if they depend on none.
  std::string sizes;
};

/// Spells a number of bytes, as in `2.71 MiB`.
std::string brief_bytes(double amount);
/// Measures the nodes, the bytes and the cost of two versions of a model, at the same sizes of their inputs.
Measures measure_both(const Snapshot& before, const Snapshot& after);

struct DifferenceLine {
  enum class Kind : std::uint8_t { Same, Removed, Added };
  Kind kind = Kind::Same;
  /// The line in pieces. Every second one is a part in which it differs from the line that it replaces.
  std::vector<std::string> pieces;
};

/// A run of lines. It is folded if none of them is near a change.
struct DifferenceRun {
  bool is_folded = false;
  std::vector<DifferenceLine> lines;
};

/// The difference in one kind of thing that a model has, such as its nodes.
struct DifferenceSection {
  std::string title;
  /// Whether the section follows from the others, so that a reader may leave it closed.
  bool is_detail = false;
  int added = 0;
  int removed = 0;
  int changed = 0;
  std::vector<DifferenceRun> runs;
};

/// Gives the sections in which a rewritten model differs from its original, in ONNX text without the elements
/// of weights. No weight is read.
std::vector<DifferenceSection> rewrite_difference(const Snapshot& before, const Snapshot& after);

}  // namespace onnx_lsp
