// Faults in a model's versions, and in which operators its nodes name.

#include <onnx/defs/schema.h>

#include <algorithm>

#include "onnx_lsp/analysis/checks/checks.h"
#include "onnx_lsp/model/codes/structure.h"
#include "onnx_lsp/model/ir_versions.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/support/suggest.h"

namespace onnx_lsp {
namespace {

/// The first IR version that has `opset_import`.
constexpr int first_ir_with_opsets = 3;

std::string domain_text(std::string_view domain) {
  return canonical_domain(domain).empty() ? "the default domain" : "the domain " + quote(domain);
}

void check_versions(const Index& index, Diagnostics& found) {
  const onnx::ModelProto& model = index.model().proto();
  const Part header{&model, Role::Header};
  if (model.ir_version() < 1) {
    found.push_back({codes::ir_version, "the model has no ir_version", header});
  } else if (model.ir_version() > onnx::IR_VERSION) {
    found.push_back({codes::ir_version,
                     fmt::format("ir_version {} is newer than {}, the newest that is known here",
                                 model.ir_version(), int{onnx::IR_VERSION}),
                     header, Severity::Warning});
  } else if (model.ir_version() < first_ir_with_opsets && !model.opset_import().empty()) {
    found.push_back({codes::ir_version,
                     fmt::format("opset_import needs ir_version 3, and the model has {}", model.ir_version()),
                     header});
  } else if (model.ir_version() < first_ir_with_defaults &&
             std::ranges::count(index.main().values, Origin::Initializer, &Value::origin) > 0) {
    found.push_back(
        {codes::ir_version,
         fmt::format("an initializer that is not also an input needs ir_version 4, and the model has {}",
                     model.ir_version()),
         header});
  }
  const bool is_sound = found.empty();
  for (const auto& opset : model.opset_import()) {
    const auto newest = newest_opset(opset.domain());
    if (newest && opset.version() > *newest) {
      found.push_back({codes::opset_version,
                       fmt::format("opset {} of {} is newer than {}, the newest that is known here",
                                   opset.version(), domain_text(opset.domain()), *newest),
                       {&opset, Role::Opset}});
    } else if (is_sound && canonical_domain(opset.domain()).empty() &&
               model.ir_version() >= first_ir_with_opsets &&
               model.ir_version() < least_ir_version(opset.version())) {
      // This is only a note, since neither the checker nor ONNX Runtime minds an IR version that is too old.
      found.push_back({codes::ir_version,
                       fmt::format("opset {} came with ir_version {}, and the model has {}", opset.version(),
                                   least_ir_version(opset.version()), model.ir_version()),
                       {&opset, Role::Opset},
                       Severity::Info});
    }
  }
}

class OperatorCheck {
 public:
  OperatorCheck(const Index& index, const Registry& registry, Diagnostics& found)
      : index_(index), registry_(registry), found_(found) {}

  /// Returns whether the node's operator is in order.
  bool check(const Node& node) {
    const NodeProto& proto = *node.proto;
    if (is_broken(proto) && !index_.model().is_binary) return true;
    const auto opset = node.opset;
    const bool may_lack_import =
        node.scope->opsets->empty() &&
        (index_.model().is_fragment || index_.model().proto().ir_version() < first_ir_with_opsets);
    if (!opset && !may_lack_import) {
      missing_import(node);
    } else if (node.schema != nullptr && node.schema->Deprecated() && opset) {
      deprecated(node);
    } else if (node.schema == nullptr && node.callee == nullptr) {
      unknown(node, opset);
    } else {
      return true;
    }
    return false;
  }

 private:
  Diagnostic& add(const Code& code, const Node& node, std::string message) {
    return found_.emplace_back(
        Diagnostic{.code = code, .message = std::move(message), .part = {node.proto, Role::Operator}});
  }

  void missing_import(const Node& node) {
    const std::string_view domain = canonical_domain(node.proto->domain());
    if (!reported_.insert({node.scope->opsets, domain}).second) return;
    add(codes::domain_not_imported, node,
        fmt::format("{} is not in the {}'s opset_import", domain_text(domain),
                    node.scope->root().function != nullptr ? "function" : "model"));
  }

  void deprecated(const Node& node) {
    const std::string_view successor = node.record != nullptr ? node.record->successor : "";
    add(codes::deprecated_operator, node,
        fmt::format("{} is deprecated since opset {}{}{}", node.schema->Name(), node.schema->SinceVersion(),
                    successor.empty() ? "" : "; use ", successor));
  }

  /// Shows a suggestion the other operators and functions of the node's domain.
  void consider_known_names(const NodeProto& proto, bool is_standard, Suggestion& suggestion) const {
    for (const auto& name : registry_.names(proto.domain())) {
      if (name != proto.op_type()) suggestion.consider(name);
    }
    // A fragment may call functions that it does not show.
    if (!is_standard && index_.model().is_fragment) return;
    for (const auto& function : index_.model().proto().functions()) {
      if (function.domain() == proto.domain() && function.name() != proto.op_type())
        suggestion.consider(function.name());
    }
  }

  void unknown(const Node& node, std::optional<std::int64_t> opset) {
    const NodeProto& proto = *node.proto;
    const bool is_standard = newest_opset(proto.domain()).has_value();
    if (const auto history = registry_.history(proto.domain(), proto.op_type());
        is_standard && !history.empty()) {
      if (!opset) return;
      add(codes::operator_too_new, node,
          fmt::format("{} needs opset {}, and opset {} is imported", proto.op_type(),
                      history.front()->SinceVersion(), *opset));
      return;
    }
    if (index_.model().unparsed_words.contains(proto.op_type())) return;
    const auto [known, is_new] = suggestions_.try_emplace({proto.domain(), proto.op_type()}, proto.op_type());
    Suggestion& suggestion = known->second;
    if (constexpr size_t most_searches = 100; is_new && suggestions_.size() <= most_searches)
      consider_known_names(proto, is_standard, suggestion);
    // Any other domain may have operators that only its runtime knows, so only a near miss is reported.
    if (!is_standard && suggestion.name().empty()) return;
    std::string advice = suggestion.question();
    for (const auto* domain : {"ai.onnx.ml", "com.microsoft"}) {
      if (is_standard && registry_.find(domain, proto.op_type(), INT_MAX).schema != nullptr)
        advice = fmt::format("; there is one in the domain '{}'", domain);
    }
    Diagnostic& added = add(
        codes::unknown_operator, node,
        fmt::format("{} has no operator {}{}", domain_text(proto.domain()), quote(proto.op_type()), advice));
    added.suggestion = suggestion.name();
    added.severity = is_standard ? Severity::Error : Severity::Warning;
  }

  const Index& index_;
  const Registry& registry_;
  Diagnostics& found_;
  absl::flat_hash_set<std::pair<const Opsets*, std::string_view>> reported_;
  absl::flat_hash_map<std::pair<std::string_view, std::string_view>, Suggestion> suggestions_;
};

}  // namespace

void check_operators(const Index& index, const Registry& registry, const Suspects& suspects,
                     Verdict& verdict) {
  if (!index.model().is_fragment) check_versions(index, verdict.found);
  OperatorCheck check(index, registry, verdict.found);
  for (const Node* node : suspects.nodes) {
    if (!check.check(*node)) verdict.again.nodes.push_back(node);
  }
}

}  // namespace onnx_lsp
