// The requests that colour a model, search it and follow its data.

#include "lsp/features/handlers.h"
#include "onnx_lsp/ide/highlighting.h"
#include "onnx_lsp/ide/search.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

constexpr int function_kind = 12;
constexpr int variable_kind = 13;

/// The token types, in the order of `Highlight::Kind`. They are the protocol's own, so that every editor has
/// colours for them.
constexpr auto token_types =
    std::array{"parameter", "enumMember", "typeParameter", "property", "variable", "function", "method"};

Json on_tokens(const Request& request) {
  const Text& text = request.snapshot.text();
  std::vector<std::uint32_t> data;
  Position last;
  for (const Highlight& each :
       highlights(request.snapshot,
                  request.params.contains("range") ? request.selection() : TextRange{0, text.size()})) {
    const Position at = text.position(each.range.begin);
    data.insert(data.end(), {at.line - last.line, at.column - (at.line == last.line ? last.column : 0),
                             text.position(each.range.end).column - at.column,
                             static_cast<std::uint32_t>(each.kind), each.is_definition ? 1U : 0U});
    last = at;
  }
  Json json;
  json["data"] = data;
  return json;
}

Json on_selection_ranges(const Request& request) {
  Json all = Json::array();
  for (const Json& position : request.params.at("positions")) {
    Json outer;
    const auto ranges = selection_ranges(request.snapshot, request.offset(position));
    for (const TextRange range : ranges | std::views::reverse) {
      Json inner{{"range", request.range(range)}};
      if (!outer.is_null()) inner["parent"] = std::move(outer);
      outer = std::move(inner);
    }
    all.push_back(std::move(outer));
  }
  return all;
}

Json flow_item(const Request& request, const Value& value) {
  const Json range = request.range(request.snapshot.locate(value.definition()));
  const std::string source =
      value.producer != nullptr ? printable(value.producer->proto->op_type()) + " → " : "";
  return {{"name", printable(value.name)},
          {"kind", variable_kind},
          {"detail", source + describe(request.snapshot.facts(value))},
          {"uri", request.uri},
          {"range", range},
          {"selectionRange", range},
          {"data", value.id}};
}

Json on_prepare_flow(const Request& request) {
  const Value* value = request.snapshot.value_at(request.cursor());
  const Node* node = request.snapshot.node_at(request.cursor());
  if (value == nullptr && node != nullptr && !node->outputs.empty()) value = node->outputs.front();
  return value != nullptr ? Json::array({flow_item(request, *value)}) : Json();
}

template <bool IsUpstream>
Json on_flow(const Request& request) {
  const Json& item = request.params.at("item");
  const Value* value = request.snapshot.value_at(request.offset(item.at("selectionRange").at("start")));
  // In the compact view, one literal is the place of many values.
  if (const auto& all = request.snapshot.index().values();
      request.snapshot.is_compact() && item.value("data", all.size()) < all.size()) {
    const Value& numbered = all[item["data"].get<size_t>()];
    if (printable(numbered.name) == item.value("name", "")) value = &numbered;
  }
  if (value == nullptr) return nullptr;
  Json calls = Json::array();
  for (const FlowStep& step : (IsUpstream ? upstream : downstream)(request.snapshot, *value))
    calls.push_back({{IsUpstream ? "from" : "to", flow_item(request, *step.value)},
                     {"fromRanges", Json::array({request.range(step.place)})}});
  return calls;
}

Json on_search(const Request& request) {
  Json symbols = Json::array();
  for (const SearchResult& each : search(request.snapshot, request.params.at("query").get<std::string>())) {
    symbols.push_back({{"name", each.label},
                       {"kind", each.is_function ? function_kind : variable_kind},
                       {"containerName", each.detail},
                       {"location", request.location(each.range)}});
  }
  return symbols;
}

}  // namespace

std::vector<Handler> exploring_handlers() {
  const Json legend{{"tokenTypes", token_types}, {"tokenModifiers", {"declaration"}}};
  return {
      {"textDocument/semanticTokens/full",
       on_tokens,
       "semanticTokensProvider",
       {{"legend", legend}, {"full", true}, {"range", true}}},
      {"textDocument/semanticTokens/range", on_tokens},
      {"textDocument/selectionRange", on_selection_ranges, "selectionRangeProvider"},
      {"textDocument/prepareCallHierarchy", on_prepare_flow, "callHierarchyProvider"},
      {"callHierarchy/incomingCalls", on_flow<true>},
      {"callHierarchy/outgoingCalls", on_flow<false>},
      {"workspace/symbol", on_search, "workspaceSymbolProvider"},
  };
}

}  // namespace onnx_lsp
