#include "onnx_lsp/shapes/calls.h"

namespace onnx_lsp {

void Calls::start(const Inference& result) {
  const auto values = index_.values();
  const auto is_of_function = [](const Value& value) { return value.scope->root().function != nullptr; };
  // The index has all values of the main graph before those of the functions.
  first_shown_ = std::ranges::partition_point(values, std::not_fn(is_of_function)) - values.begin();
  shown_.reserve(values.size() - first_shown_);
  for (size_t id = first_shown_; id < values.size(); ++id) shown_.push_back({result.of(values[id])});
}

void Calls::record(const Value& value, const Facts& facts) {
  if (value.id - first_shown_ >= shown_.size()) return;
  Shown& shown = shown_[value.id - first_shown_];
  shown.facts = std::exchange(shown.is_called, true) ? join(shown.facts, facts) : facts;
}

void Calls::skip(const Scope& function) {
  for (std::vector<const Scope*> pending{&function}; !pending.empty();) {
    const Scope* scope = pending.back();
    pending.pop_back();
    if (!skipped_.insert(scope).second) continue;
    for (const Value* value : scope->values) {
      if (value->id - first_shown_ < shown_.size()) shown_[value->id - first_shown_] = {.is_called = true};
    }
    for (const Node* node : scope->nodes) {
      pending.insert(pending.end(), node->bodies.begin(), node->bodies.end());
      if (node->callee != nullptr) pending.push_back(node->callee);
    }
  }
}

void Calls::finish(Inference& result) {
  for (size_t at = 0; at < shown_.size(); ++at) {
    const size_t row = index_.values()[first_shown_ + at].row;
    result.facts[row] = std::move(shown_[at].facts);
    result.classes[row] = 0;
  }
}

void Calls::enter(const Node& call, const NodeFacts::Inputs& inputs) {
  const Scope& function = *call.callee;
  for (size_t position = 0; position < function.inputs.size(); ++position) {
    if (function.inputs[position] != nullptr)
      is_absent_[function.inputs[position]->id] = position >= inputs.size() || inputs[position] == nullptr;
  }
  is_running_[function.id] = true;
}

}  // namespace onnx_lsp
