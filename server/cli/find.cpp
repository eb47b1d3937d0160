#include "cli/terminal.h"
#include "onnx_lsp/rules/match.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

Json match_json(const RuleMatch& match) {
  Json nodes = Json::array();
  for (const Node* node : match.sorted_nodes()) nodes.push_back(node->position);
  Json bindings = Json::object();
  for (const auto& [name, datum] : match.bindings())
    bindings[std::string(name)] = datum->value != nullptr ? std::string(datum->value->name) : datum->text();
  return {{"name", match.result->name},
          {"scope", match.last().scope->path()},
          {"nodes", std::move(nodes)},
          {"bindings", std::move(bindings)}};
}

std::string match_line(const RuleMatch& match) {
  std::vector<int> nodes;
  std::ranges::transform(match.sorted_nodes(), std::back_inserter(nodes), &Node::position);
  const std::string scope = match.last().scope->path();
  const std::string bindings = match.bindings_text();
  return fmt::format("{}: node{} {}{}{}{}\n", printable(match.result->name), nodes.size() > 1 ? "s" : "",
                     fmt::join(nodes, ", "), scope.empty() ? "" : " in " + printable(scope),
                     bindings.empty() ? "" : ", with ", bindings);
}

}  // namespace

Exit run_find(const FindOptions& options) {
  const auto rule = read_rule(options.pattern, "the pattern");
  const Snapshot& snapshot = *open_snapshot(options);
  if (print_syntax_errors(options.file, snapshot.source())) return Exit::CouldNotRun;
  Subject subject(snapshot.index(), snapshot.inference());
  const auto [matches, miss] = find_matches(subject, *rule);
  std::string text = options.json ? "{\"matches\": [" : "";
  for (const RuleMatch& match : matches) {
    if (options.json) text += &match == matches.data() ? "\n" : ",\n";
    text += options.json ? json_text(match_json(match)) : match_line(match);
  }
  if (options.json) text += matches.empty() ? "], \"nearest_miss\": " + json_text(miss) + "}\n" : "\n]}\n";
  write_output(text);
  if (matches.empty() && !options.json)
    print_message(options.file, Severity::Info, "nothing matches: " + miss);
  return matches.empty() ? Exit::Faults : Exit::Fine;
}

}  // namespace onnx_lsp
