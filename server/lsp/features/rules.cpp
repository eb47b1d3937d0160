#include "lsp/features/rules.h"

#include "lsp/protocol/uri.h"
#include "onnx_lsp/ide/rule_texts.h"
#include "onnx_lsp/rules/match.h"
#include "onnx_lsp/rules/pattern_text.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// An answer counts all the matches, and gives the places of no more than this many.
constexpr size_t most_places = 1000;
constexpr size_t most_lines_named = 10;

struct Places {
  size_t count = 0;
  /// The operator of each match's last node.
  std::vector<TextRange> ranges;
  std::string nearest_miss;

  [[nodiscard]] std::string count_text() const {
    return fmt::format("{} match{}", number_text(static_cast<std::int64_t>(count)), count == 1 ? "" : "es");
  }
};

Places places_of(const Request& model, const RewriteRule& rule) {
  const Snapshot& snapshot = model.snapshot;
  Subject subject(snapshot.index(), snapshot.inference());
  Matches matches = find_matches(subject, rule, model.should_stop);
  Places found{.count = matches.all.size(), .nearest_miss = std::move(matches.nearest_miss)};
  for (const RuleMatch& match : matches.all | std::views::take(most_places))
    found.ranges.push_back(snapshot.locate(Part{match.last().proto, Role::Operator}));
  return found;
}

Json locations_json(const Request& model, const Places& places) {
  Json list = Json::array();
  for (const TextRange range : places.ranges) list.push_back(model.location(range));
  return list;
}

Json on_find(const Request& request) {
  const Places found = places_of(request, *read_rule(request.params.at("pattern"), "the pattern"));
  return {{"count", found.count},
          {"locations", locations_json(request, found)},
          {"nearestMiss", found.nearest_miss}};
}

Json on_pattern(const Request& request) { return pattern_of_selection(request); }

}  // namespace

Json answer_in_rules(std::string_view method, const Request& request) {
  const RuleSet& rules = *request.snapshot.source().rules;
  if (method == "textDocument/completion")
    return completions_json(request, complete_in_rules(rules, request.cursor()));
  if (auto found = method == "textDocument/hover" ? hover_in_rules(rules, request.cursor()) : std::nullopt)
    return {{"range", request.range(found->range)},
            {"contents", markup(std::move(found->markdown), request.client.markdown_hovers)}};
  const auto place =
      method == "textDocument/definition" ? definition_in_rules(rules, request.cursor()) : std::nullopt;
  return place ? Json::array({request.location(*place)}) : Json();
}

Json rule_lenses(const Request& rules, std::span<const Request> models) {
  Json lenses = Json::array();
  for (const auto& rule : rules.snapshot.source().rules->rules) {
    const auto add = [&](const std::string& title, const Json& locations) {
      const bool can_show = rules.client.has_commands && !locations.empty();
      Json command{{"title", title}, {"command", can_show ? "onnx.showMatches" : ""}};
      if (can_show)
        command["arguments"] =
            Json::array({rules.location({rule->range.begin, rule->range.begin}), locations});
      lenses.push_back(
          {{"range", rules.range({rule->range.begin, rule->range.begin})}, {"command", std::move(command)}});
    };
    const size_t before = lenses.size();
    std::string miss = models.empty() ? "Open a model to see the matches" : "No match in the open models";
    for (const Request& model : models) {
      const Uri uri(model.uri);
      const std::string name =
          printable((uri.is_view() ? uri.file() : fs::path(uri.path)).filename().string());
      try {
        const Places found = places_of(model, *rule);
        if (found.count > 0)
          add(fmt::format("{} in {}", found.count_text(), name), locations_json(model, found));
        if (models.size() == 1) miss = fmt::format("No match in {}: {}", name, found.nearest_miss);
      } catch (const Error& error) {
        add(fmt::format("{}: {}", name, error.what()), {});
      }
    }
    if (lenses.size() == before) add(miss, {});
  }
  return lenses;
}

std::string pattern_of_selection(const Request& request) {
  const Snapshot& snapshot = request.snapshot;
  const TextRange selection = request.selection();
  std::vector<const Node*> nodes;
  for (const Mark& token : snapshot.map().tokens_in(selection)) {
    const Node* node =
        token.part.role == Role::Operator ? snapshot.index().node_of(token.part.owner) : nullptr;
    if (node != nullptr && selection.holds(token.range)) nodes.push_back(node);
  }
  Subject subject(snapshot.index(), snapshot.inference(), false);
  return pattern_text(subject, std::move(nodes));
}

std::string found_message(const Request& request) {
  const std::string pattern = request.params.at("pattern");
  const Places found = places_of(request, *read_rule(pattern, "the pattern"));
  if (found.count == 0) return "Nothing matches: " + found.nearest_miss;
  std::vector<std::uint32_t> lines;
  for (const TextRange range : found.ranges | std::views::take(most_lines_named))
    lines.push_back(request.snapshot.text().line_of(range.begin) + 1);
  return fmt::format("{} of {}, on line{} {}{}", found.count_text(), printable(pattern),
                     found.count > 1 ? "s" : "", fmt::join(lines, ", "),
                     found.count > lines.size() ? ", …" : "");
}

std::vector<Handler> pattern_handlers() { return {{"onnx/find", on_find}, {"onnx/pattern", on_pattern}}; }

}  // namespace onnx_lsp
