#pragma once

// Finds what a runtime would refuse in a model. The runtime itself is asked, about one node at a time, so no
// rule of its is copied here. Only its optimiser is shown the whole graph, with few of the weights.

#include "onnx_lsp/analysis/checks/checks.h"
#include "onnx_lsp/model/codes/deploying.h"
#include "onnx_lsp/snapshot/snapshot.h"

namespace onnx_lsp {

/// The runtime that a model is to be deployed on.
class Target {
 public:
  /// Where the nodes of a model may run.
  enum class Placing : std::uint8_t { Anywhere, OffTheCpu };

  virtual ~Target() = default;
  /// Names the runtime with its version, for a message.
  virtual std::string name() = 0;
  /// Whether the user has chosen execution providers to try before the CPU's.
  [[nodiscard]] virtual bool has_providers() const = 0;
  /// Loads a model without running it, and gives the runtime's reason if it refuses. An initializer without
  /// data holds zeros. Throws `Error` if the runtime cannot be asked.
  virtual std::optional<std::string> refusal_of(const onnx::ModelProto& model, Placing placing) = 0;
  /// Loads a whole model as a default session does, but runs it on no inputs. Gives the runtime's reason,
  /// and the pass that is the cause, if only its optimiser makes it refuse.
  virtual std::optional<std::string> refusal_by_optimizer(const Snapshot& snapshot,
                                                          const ShouldStop& should_stop) = 0;
};

/// Reports each version and each node that the target refuses, each node that falls back to the CPU, and a
/// model that only the optimiser refuses. A node that has an error already is left out, and so is an operator
/// that the project declares.
Diagnostics check_target(const Snapshot& snapshot, Target& target, const ShouldStop& should_stop = {});

}  // namespace onnx_lsp
