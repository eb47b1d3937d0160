#include "onnx_lsp/deploy/project_rules.h"

#include "onnx_lsp/model/codes/deploying.h"
#include "onnx_lsp/rules/replacement.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

Diagnostic diagnostic_of(const RuleMatch& match, const std::shared_ptr<const RewriteRule>& rule) {
  Diagnostic found{.code = codes::project_rule,
                   .message = rule->comment.empty()
                                  ? "this matches the project's rule " + quote(rule->title())
                              : rule->name.empty() ? rule->comment
                                                   : fmt::format("{}: {}", rule->title(), rule->comment),
                   .part = {match.last().proto, Role::Operator},
                   .rule = rule};
  for (const Node* node : match.sorted_nodes()) {
    if (node != &match.last())
      found.related.push_back({{node->proto, Role::Operator}, "this is part of the match"});
  }
  return found;
}

}  // namespace

Diagnostics check_rules(const Snapshot& snapshot, const RuleList& rules, const ShouldStop& should_stop) {
  Diagnostics found;
  Subject subject(snapshot.index(), snapshot.inference());
  const auto obstacle_to = [&](const RuleMatch& match) {
    std::string obstacle;
    if (match.rule->replacement != nullptr) replacement_for(subject, match, Vocabularies::Named, obstacle);
    return obstacle;
  };
  for (const auto& rule : rules) {
    try {
      for (const RuleMatch& match : find_matches(subject, *rule, should_stop, obstacle_to).all)
        found.push_back(diagnostic_of(match, rule));
    } catch (const Error& error) {
      found.push_back(
          {.code = codes::project_settings, .message = error.what(), .range = snapshot.text().line(0)});
    }
  }
  return found;
}

}  // namespace onnx_lsp
