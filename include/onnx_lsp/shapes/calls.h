#pragma once

#include "onnx_lsp/shapes/inference.h"

namespace onnx_lsp {

/// Keeps track of the calls of a model's functions in one run of inference. A function's body is inferred
/// again at each call, and what is shown for its values in the end is what held at all of them.
class Calls {
 public:
  explicit Calls(const Index& index)
      : index_(index), is_absent_(index.values().size()), is_running_(index.scopes().size()) {}

  /// Takes what `result` has for the functions' values, which is shown for a function that nothing calls.
  void start(const Inference& result);
  /// Notes the facts that a value of a function has at one call.
  void record(const Value& value, const Facts& facts);
  /// Notes that a call is not followed. What the other calls give is then not known to hold in the function,
  /// nor in the functions that it calls.
  void skip(const Scope& function);
  /// Puts what held at all calls into `result`.
  void finish(Inference& result);

  /// Begins a call that gives its function these inputs, of which an omitted one is null.
  void enter(const Node& call, const NodeFacts::Inputs& inputs);
  void leave(const Node& call) { is_running_[call.callee->id] = false; }
  [[nodiscard]] bool is_running(const Scope& function) const { return is_running_[function.id]; }
  /// Whether the value is an input of a function, and the call that is running has left it out.
  [[nodiscard]] bool is_absent(const Value& value) const { return is_absent_[value.id]; }

 private:
  /// What has held of a function's value at all of the calls so far.
  struct Shown {
    Facts facts;
    bool is_called = false;
  };

  const Index& index_;
  std::vector<bool> is_absent_;
  std::vector<bool> is_running_;
  /// An entry for each value of a function, by its id less `first_shown_`.
  std::vector<Shown> shown_;
  size_t first_shown_ = 0;
  absl::flat_hash_set<const Scope*> skipped_;
};

}  // namespace onnx_lsp
