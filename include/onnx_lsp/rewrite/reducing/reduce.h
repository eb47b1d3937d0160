#pragma once

// Makes a model smaller for as long as a fault remains in it.

#include "onnx_lsp/rewrite/rewrite.h"

namespace onnx_lsp {

/// How a model shows a fault.
struct Symptom {
  /// Two models have the same fault if this is equal. It has no name and no size of theirs.
  std::string kind;
  std::string message;
  /// The node that is blamed, or null. It is valid as long as the snapshot that was tested.
  const Node* node = nullptr;
};
using FindSymptom = std::function<std::optional<Symptom>(const Snapshot& model)>;

/// Whether the inputs of a cut get their real values, as their defaults.
enum class RealValues : std::uint8_t {
  Always,
  /// A compiler may take a default for a constant, and fold the fault away.
  IfTheFaultStays,
  /// Nothing is run.
  Never,
};

struct ReduceRequest {
  /// If this is empty, the fault is the one that a run finds.
  FindSymptom find;
  RealValues values = RealValues::Always;
  RunRequest run;
  bool anonymizes = false;
};

struct Reduced {
  Model model;
  /// Says what the fault is.
  std::string fault;
  size_t nodes_before = 0;
  size_t nodes_after = 0;
  /// The number of times that a model was tested or run for its values.
  int runs = 0;
  /// The new names of the tensors that anonymising had to leave as they were.
  std::vector<std::string> kept;
  Notes notes;
};

/// Calls `on_smaller` with each result that is better than the last, whose weights are not yet anonymised.
/// Throws `Refusal` if the model does not show the fault.
Reduced reduce(const Snapshot& model, const ReduceRequest& request, const RewriteHost& host,
               const std::function<void(const Reduced&)>& on_smaller);

/// Gives the first of the worst diagnostics as a symptom. Unless `wanted_kind` is empty, only those of it
/// count.
std::optional<Symptom> symptom_among(const Snapshot& model, const std::vector<Diagnostic>& diagnostics,
                                     const std::string& wanted_kind);

}  // namespace onnx_lsp
