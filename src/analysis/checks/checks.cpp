#include "onnx_lsp/analysis/checks/checks.h"

#include <algorithm>
#include "onnx_lsp/model/codes/data.h"
#include "onnx_lsp/model/codes/structure.h"
#include "onnx_lsp/support/threads.h"

namespace onnx_lsp {
namespace {

/// At an opset newer than libonnx's, an operator may have changed in ways that it cannot know.
bool is_past_knowledge(const Index& index, const Part& part) {
  const Node* node = index.node_at(part);
  if (node == nullptr) return false;
  const auto newest = newest_opset(node->proto->domain());
  return newest && node->opset > *newest;
}

bool has_any(const Diagnostics& found, std::initializer_list<Code> codes) {
  return std::ranges::any_of(
      found, [&](const Diagnostic& each) { return std::ranges::count(codes, each.code) > 0; });
}

/// Makes the names of nodes follow a splice. Returns false, and stops, at a name that another node has.
bool follow_names(const Splice& splice, NodeNames& names) {
  auto& named = names[splice.scope];
  for (const auto* proto : splice.old_protos) named.erase(proto->name());
  return std::ranges::all_of(splice.new_nodes, [&](const Node* node) {
    return node->proto->name().empty() || named.try_emplace(node->proto->name(), node).second;
  });
}

}  // namespace

Checks::Checks(const Index& index, const Registry& registry) : index_(index), registry_(registry) {
  suspects_.nodes.reserve(index.nodes().size());
  for (const Node& node : index.nodes()) suspects_.nodes.push_back(&node);
  for (const Scope& scope : index.scopes()) suspects_.scopes.insert(&scope);
}

bool Checks::note(const Splice& splice) {
  auto& nodes = suspects_.nodes;
  std::erase_if(nodes, [&](const Node* node) { return std::ranges::count(splice.removed_nodes, node) > 0; });
  nodes.insert(nodes.end(), splice.changed_nodes.begin(), splice.changed_nodes.end());
  std::ranges::sort(nodes, {}, &Node::id);
  nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
  if (!follow_names(splice, node_names_)) suspects_.scopes.insert(splice.scope);
  if (splice.has_calls) of_functions_.reset();

  if (!of_tensors_ || weight_files_.have_changed()) {
    of_tensors_.reset();
    return false;
  }
  // A file that was at fault may have been put right in a way that its stamp does not show.
  if (has_any(*of_tensors_, {codes::base_changed, codes::external_data})) {
    const Diagnostics before = std::move(*of_tensors_);
    return std::ranges::equal(before, check_all_tensors(), {}, &Diagnostic::message, &Diagnostic::message);
  }
  if (std::ranges::any_of(splice.old_protos, has_tensor_to_check, Pointee()) ||
      std::ranges::any_of(splice.new_nodes,
                          [](const Node* node) { return has_tensor_to_check(*node->proto); }))
    of_tensors_.reset();
  return true;
}

const Diagnostics& Checks::check_all_tensors() {
  Diagnostics& found = of_tensors_.emplace();
  weight_files_ = check_tensors(index_, found);
  return found;
}

void Checks::check_flow(bool is_whole, Verdict& verdict) {
  Diagnostics& found = verdict.found;
  const auto add = [&](const Diagnostics& more) { found.insert(found.end(), more.begin(), more.end()); };
  check_structure(index_, suspects_, node_names_, verdict);
  add(of_functions_ ? *of_functions_ : of_functions_.emplace(check_functions(index_)));
  add(of_tensors_ ? *of_tensors_ : check_all_tensors());
  // A fault often leaves something unused, and that is not news.
  if (is_whole && !index_.model().is_open && index_.model().unparsed_words.empty() &&
      !has_any(found, {codes::undefined_value, codes::missing_output, codes::redefined_value})) {
    check_unused(index_, found);
    check_quantization(index_, found);
  }
}

Diagnostics Checks::run(bool is_whole, absl::FunctionRef<const Diagnostics&()> infer) {
  constexpr size_t many_nodes = 1000;
  Verdict of_operators;
  Verdict of_flow;
  const Diagnostics* inferred = nullptr;
  run_both([&] { inferred = &infer(); },
           [&] {
             check_operators(index_, registry_, suspects_, of_operators);
             check_flow(is_whole, of_flow);
           },
           suspects_.nodes.size() > many_nodes);
  suspects_ = std::move(of_flow.again);
  std::ranges::copy(of_operators.again.nodes, std::back_inserter(suspects_.nodes));

  Diagnostics found = std::move(of_operators.found);
  found.insert(found.end(), inferred->begin(), inferred->end());
  for (Diagnostic& each : found) {
    if (each.severity == Severity::Error && is_past_knowledge(index_, each.part))
      each.severity = Severity::Warning;
  }
  std::ranges::move(of_flow.found, std::back_inserter(found));
  return found;
}

}  // namespace onnx_lsp
