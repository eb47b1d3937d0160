#include "onnx_lsp/report/call_facts.h"

namespace onnx_lsp {

void CallFacts::want(const Chain& chain, const Value* value) {
  const auto is_one_of_several = [](const Node* call) { return call->callee->callers.size() > 1; };
  if (value != nullptr && std::ranges::any_of(chain, is_one_of_several)) wanted_[chain].try_emplace(value);
}

void CallFacts::infer() {
  if (wanted_.empty()) return;
  AnalysisOptions options{.bindings = snapshot_.bindings(), .registry = snapshot_.shared_registry()};
  options.observe_call = [&](std::span<const Node* const> chain, const std::vector<Facts>& facts) {
    const auto found = wanted_.find({chain.begin(), chain.end()});
    if (found == wanted_.end()) return;
    // A call in a loop is met once for each iteration that is followed.
    for (auto& [value, known] : found->second)
      known = known ? join(*known, facts[value->row]) : facts[value->row];
  };
  std::ignore = onnx_lsp::infer(snapshot_.index(), options);
}

const Facts& CallFacts::of(const Chain& chain, const Value& value) const {
  if (const auto call = wanted_.find(chain); call != wanted_.end()) {
    if (const auto found = call->second.find(&value); found != call->second.end() && found->second)
      return *found->second;
  }
  return snapshot_.facts(value);
}

}  // namespace onnx_lsp
