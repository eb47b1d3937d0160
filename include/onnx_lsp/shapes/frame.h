#pragma once

#include "onnx_lsp/operators/node_facts.h"

namespace onnx_lsp {

/// Says how inference came to the scope that it is in: through which calls, branches and loops.
struct Frame {
  /// The call in the main graph that leads to the scope, or null.
  const Node* call = nullptr;
  /// The attributes of the innermost call. They are null in a function that is inferred by itself.
  const NodeFacts::Attributes* attributes = nullptr;
  /// The innermost subgraph on the way to the scope that a run of the model may leave out.
  const Scope* avoidable = nullptr;
  /// A number for the chain of calls that leads to the scope, so that each chain has symbols of its own.
  std::int64_t instance = 0;
  int depth = 0;
  /// Whether the scope runs whenever the model does.
  bool is_certain = true;
  /// Whether the scope never runs, so that its shapes need not fit.
  bool is_dead = false;
  /// Whether the scope is inferred only to learn what a loop carries, so that nothing is reported.
  bool is_trial = false;
  /// Whether the scope is in a loop, so that it may see other data each time.
  bool is_repeated = false;

  /// Gives the frame of a subgraph that is entered from this one.
  [[nodiscard]] Frame inside(const Scope& body, Pass pass) const {
    Frame inner = *this;
    inner.is_certain &= pass == Pass::Taken;
    inner.is_dead |= pass == Pass::Dead;
    inner.is_trial |= pass == Pass::Trial;
    inner.is_repeated |= repeats(pass);
    if (pass == Pass::Possible || pass == Pass::PossibleIteration) inner.avoidable = &body;
    ++inner.depth;
    return inner;
  }

  bool operator==(const Frame&) const = default;

  static bool repeats(Pass pass) {
    return pass == Pass::Iteration || pass == Pass::PossibleIteration || pass == Pass::Trial;
  }
};

}  // namespace onnx_lsp
