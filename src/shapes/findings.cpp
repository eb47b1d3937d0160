#include "onnx_lsp/shapes/findings.h"
#include "onnx_lsp/model/codes/inference.h"
#include "onnx_lsp/shapes/declarations.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {

namespace {

/// Points to the constant that a Reshape takes its shape from. The list is empty for any other node.
std::vector<Related> target_of(const Node& node) {
  const Value* target =
      node.proto->op_type() == "Reshape" && node.inputs.size() > 1 ? node.inputs[1] : nullptr;
  if (target == nullptr || !target->is_constant()) return {};
  return {{target->definition(), "the shape is this constant; one size in it may be -1"}};
}

}  // namespace

Findings::Findings(const Index& index, const Frame& frame, const Symbols& symbols, Inference& result)
    : index_(index),
      frame_(frame),
      symbols_(symbols),
      result_(result),
      disputes_(index),
      swallowed_(index),
      has_error_(index.nodes().size()) {}

void Findings::pass_through(const Node& node) {
  disputes_.lineage().pass_through(node);
  swallowed_.pass_through(node);
}

void Findings::pass_into(const Scope& body) {
  disputes_.lineage().pass_into(body);
  swallowed_.pass_into(body);
}

void Findings::swallow(const Node& node, std::string message) {
  // A branch may be there for the case of one sample.
  if (!frame_.is_certain) return;
  swallowed_.add_outputs(node);
  report(node, {.code = codes::swallowed_batch,
                .message = std::move(message),
                .part = {node.proto, Role::Operator},
                .related = target_of(node)});
}

bool Findings::is_traced_past_swallowed_batch(const Value& value, const Facts& declared,
                                              const Facts& inferred) const {
  const auto at_batch_one = [&](const Dim& size) {
    return size.substitute([&](const Dim& symbol) { return symbols_.is_batch(symbol) ? 1 : symbol; });
  };
  return swallowed_.contains(value) && !shapes_conflict(declared, inferred.mapped(at_batch_one));
}

void Findings::finish() {
  const auto is_swallowing = [](const Diagnostic& each) { return each.code == codes::swallowed_batch; };
  if (std::ranges::none_of(result_.faults, is_swallowing)) return;
  // Instance normalisation and modulated convolution fold the batch into the channels on purpose, and unfold
  // it again with a Reshape that takes the batch size from a shape.
  const auto restores_batch = [&](const Node& node) {
    if (node.proto->op_type() != "Reshape" || node.inputs.size() < 2 || node.inputs[1] == nullptr ||
        node.outputs.empty() || node.outputs[0] == nullptr)
      return false;
    const auto& target = result_.of(*node.inputs[1]).contents;
    return target && !target->empty() && target->front().is_formula() && symbols_.is_batch(target->front());
  };
  std::vector<bool> reaches_output(index_.nodes().size());
  for (const Node* node : index_.main().nodes | std::views::reverse) {
    for (const Value* output : node->outputs) {
      const auto passes_on = [&](const Use& use) {
        const Node& user = *ancestor_in(index_.main(), use.node);
        return reaches_output[user.id] && !restores_batch(user) && user.proto->op_type() != "Shape";
      };
      if (output != nullptr && (!output->returns.empty() || std::ranges::any_of(output->uses, passes_on)))
        reaches_output[node->id] = true;
    }
  }
  std::erase_if(result_.faults, [&](const Diagnostic& each) {
    const Node* node = is_swallowing(each) ? index_.node_at(each.part) : nullptr;
    return node != nullptr && node->scope == &index_.main() && !reaches_output[node->id];
  });
}

void Findings::pin(const Node& node, const Dim& formula, std::int64_t size, bool or_one) {
  // A size left unnamed is as often one that the author did not trouble to write, but a Reshape is a trap.
  if (!symbols_.is_of_inputs(formula, node.proto->op_type() != "Reshape") || equal(formula, size)) return;
  ++count_;
  if (!said_.insert(dims_text({formula.symbols().front(), std::ssize(formula.symbols())})).second) return;
  Diagnostic fault{
      .code = codes::pinned_dimension,
      .message = fmt::format("this {} runs only where {} is {}{}, though the inputs declare it dynamic",
                             printable(node.proto->op_type()), printable(formula.text()), size,
                             or_one ? " or 1" : ""),
      .part = {node.proto, Role::Operator},
      .related = target_of(node)};
  report(node, std::move(fault));
}

void Findings::check(const Value& value, const onnx::ValueInfoProto& declaration, const Facts& declared,
                     const Facts& inferred) {
  std::string cause;
  auto fault = check_declaration(value, declaration, declared, inferred, symbols_, cause);
  if (!fault) return;
  ++count_;
  result_.misdeclared.insert(&value);
  if (fault->code == codes::declared_shape && fault->severity == Severity::Error &&
      disputes_.explains(value, declared)) {
    fault->severity = Severity::Warning;
    fault->message += "; onnx.shape_inference differs from ONNX Runtime on the way to it";
    // Every declaration after the node repeats the difference, so it is named at the node and at each
    // output.
    cause = "upstream's inference";
    if (disputes_.starts_at(value)) said_.erase(cause);
  }
  excuse_avoidable(*fault);
  // One traced size is stale in every declaration after it, so it is named once, and at each output.
  const bool is_new = cause.empty() || said_.insert(cause).second;
  const bool is_output =
      value.is_output && value.scope == &index_.main() && &declaration == value.declarations.front();
  if (is_new || is_output) result_.faults.push_back(std::move(*fault));
}

/// A model may be meant to avoid a subgraph at the sizes that are bound, and then its shapes need not fit.
void Findings::excuse_avoidable(Diagnostic& fault) const {
  const bool is_of_types = fault.code.name.ends_with("-type") || fault.code == codes::type_mismatch ||
                           fault.code == codes::branch_mismatch || fault.code == codes::subgraph_signature;
  if (!result_.is_bound || frame_.avoidable == nullptr || fault.severity != Severity::Error || is_of_types)
    return;
  fault.severity = Severity::Warning;
  fault.message =
      fmt::format("at these sizes, {} of {} fails if it runs: {}", quote(frame_.avoidable->attribute->name()),
                  frame_.avoidable->owner->label(), fault.message);
}

/// A fault that only a call brings out is the call's.
void Findings::report(const Node& node, Diagnostic fault) {
  ++count_;
  if (frame_.is_trial || has_error_[node.id]) return;
  const Node& blamed = frame_.call != nullptr ? *frame_.call : node;
  if (has_error_[blamed.id]) return;
  has_error_[blamed.id] = fault.severity == Severity::Error;
  excuse_avoidable(fault);
  if (frame_.call != nullptr) {
    fault.related = {{fault.part, fault.message}};
    fault.message =
        fmt::format("in {}, {}: {}", quote(node.scope->root().path()), node.label(), fault.message);
    fault.part = {blamed.proto, Role::Operator};
    fault.suggestion.clear();
  }
  result_.faults.push_back(std::move(fault));
}

void Findings::report(const Node& node, const NodeFacts::Inputs& inputs, const Fault& fault) {
  if (frame_.is_dead && fault.code != codes::type_mismatch) return;
  Diagnostic diagnostic{.code = fault.code, .message = fault.message, .part = {node.proto, Role::Operator}};
  if (const auto* attribute = find_attribute(node.proto->attribute(), fault.attribute))
    diagnostic.part = {attribute, Role::Data};
  if (!fault.inputs.empty() && (fault.code == codes::type_mismatch || fault.code == codes::rank_mismatch)) {
    diagnostic.part = {node.proto, Role::Input, fault.inputs.front()};
  }
  for (const int position : fault.inputs) {
    const Value* value = std::cmp_less(position, node.inputs.size()) ? node.inputs[position] : nullptr;
    if (value == nullptr || inputs[position] == nullptr) continue;
    diagnostic.related.push_back(
        {value->definition(),
         fmt::format("{} is {}{}", quote(value->name), describe(*inputs[position]),
                     value->producer != nullptr ? ", from " + value->producer->label() : "")});
  }
  report(node, std::move(diagnostic));
}

}  // namespace onnx_lsp
