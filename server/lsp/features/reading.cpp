// The requests that read a model.

#include <absl/strings/str_cat.h>
#include <fmt/compile.h>

#include <array>

#include "lsp/features/handlers.h"
#include "lsp/protocol/transport.h"
#include "lsp/protocol/uri.h"
#include "onnx_lsp/ide/hover.h"
#include "onnx_lsp/ide/inlay_hints.h"
#include "onnx_lsp/ide/navigation.h"
#include "onnx_lsp/ide/outline.h"
#include "onnx_lsp/ide/run_results.h"

namespace onnx_lsp {
namespace {

Json on_hover(const Request& request) {
  const auto link_to = [&](TextOffset offset) {
    const Position at = request.document().position(request.start + offset);
    return fmt::format("<{}#L{},{}>", request.uri, at.line + 1, at.column + 1);
  };
  const auto to_line = [](const fs::path& file, int line) {
    return fmt::format("<{}#L{}>", file_uri(file), line);
  };
  const auto to_display = [&](Position at) {
    return fmt::format("<{}#L{},{}>", view_uri(Uri(request.uri).file(), false), at.line + 1, at.column + 1);
  };
  auto found =
      hover(request.snapshot, request.cursor(), {link_to, to_display, to_line, request.client.workspace},
            request.should_stop, request.run);
  return found ? Json{{"range", request.range(found->range)},
                      {"contents", markup(std::move(found->markdown), request.client.markdown_hovers)}}
               : Json();
}

Json on_definition(const Request& request) {
  const Mark* origin = request.snapshot.map().token_at(request.cursor());
  const Node* node = origin != nullptr && origin->part.role == Role::Operator
                         ? request.snapshot.index().node_of(origin->part.owner)
                         : nullptr;
  if (node != nullptr && node->record != nullptr && node->record->declared_at) {
    const DeclaredAt& place = *node->record->declared_at;
    const Json start{{"line", place.line}, {"character", place.column}};
    return Json::array({{{"uri", file_uri(place.file)}, {"range", {{"start", start}, {"end", start}}}}});
  }
  const auto found = find_definition(request.snapshot, request.cursor());
  if (!found) return nullptr;
  if (!request.client.definition_links || origin == nullptr) return Json::array({request.location(*found)});
  // A link tells the editor how much to underline: a name such as "/fc/Gemm_output_0" is several words to it.
  return Json::array({{{"originSelectionRange", request.range(origin->range)},
                       {"targetUri", request.uri},
                       {"targetRange", request.range(*found)},
                       {"targetSelectionRange", request.range(*found)}}});
}

Json on_references(const Request& request) {
  const bool with_declaration = request.params.value("/context/includeDeclaration"_json_pointer, false);
  Json locations = Json::array();
  for (const Mention& each : find_mentions(request.snapshot, request.cursor())) {
    if (with_declaration || !(each.is_definition || each.is_declaration))
      locations.push_back(request.location(each.range));
  }
  return locations;
}

Json on_highlights(const Request& request) {
  enum : std::uint8_t { Text = 1, Read, Write };
  Json highlights = Json::array();
  for (const Mention& each : find_mentions(request.snapshot, request.cursor())) {
    highlights.push_back({{"range", request.range(each.range)},
                          {"kind", each.is_definition    ? Write
                                   : each.is_declaration ? Text
                                                         : Read}});
  }
  return highlights;
}

int symbol_kind(OutlineItem::Kind kind, const Client& client) {
  enum : std::uint8_t {
    Module = 2,
    Namespace = 3,
    Property = 7,
    Function = 12,
    Variable = 13,
    Constant = 14,
    Operator = 25
  };
  const auto node = client.newer_symbol_kinds ? Operator : Function;
  return std::array{Module, Function, Namespace, Variable, Property, Constant, node}.at(
      static_cast<size_t>(kind));
}

std::string range_text(const Request& request, TextRange range) {
  const Position begin = request.snapshot.text().position(range.begin);
  const Position end = request.snapshot.text().position(range.end);
  return fmt::format(
      FMT_COMPILE(R"({{"end":{{"character":{},"line":{}}},"start":{{"character":{},"line":{}}}}})"),
      end.column, end.line, begin.column, begin.line);
}

/// Spells the symbols of some items at the end of `list`, which has been opened. The keys are in alphabetical
/// order, as in every other message.
void add_symbols(const Request& request, const std::vector<OutlineItem>& items, const std::string& container,
                 std::string& list) {
  for (const OutlineItem& item : items) {
    const int kind = symbol_kind(item.kind, request.client);
    list += list.ends_with('[') ? "{" : ",{";
    if (!request.client.nested_symbols) {
      absl::StrAppend(&list, R"("containerName":)", json_text(container), R"(,"kind":)", kind,
                      R"(,"location":{"range":)", range_text(request, item.range), R"(,"uri":)",
                      json_text(request.uri), R"(},"name":)", json_text(item.name), "}");
      add_symbols(request, item.children, item.name, list);
      continue;
    }
    if (!item.children.empty()) {
      add_symbols(request, item.children, item.name, list += R"("children":[)");
      list += "],";
    }
    absl::StrAppend(&list, R"("detail":)", json_text(item.detail), R"(,"kind":)", kind, R"(,"name":)",
                    json_text(item.name), R"(,"range":)", range_text(request, item.range),
                    R"(,"selectionRange":)", range_text(request, item.name_range), "}");
  }
}

Json on_symbols(const Request& request) {
  std::vector<OutlineItem> items = outline(request.snapshot);
  if (request.client.outline_limit > 0) shorten(items, request.client.outline_limit);
  std::string list = "[";
  add_symbols(request, items, "", list);
  return spelt_result(list += ']');
}

Json on_folding(const Request& request) {
  Json ranges = Json::array();
  for (const Fold& fold : folds(request.snapshot)) {
    ranges.push_back({{"startLine", fold.first}, {"endLine", fold.last}});
    // Of the protocol's kinds, this is the one that editors can close when a document opens.
    if (fold.is_repeat) ranges.back()["kind"] = "imports";
  }
  return ranges;
}

Json on_inlay_hints(const Request& request) {
  enum : std::uint8_t { Type = 1, Parameter };
  Json hints = Json::array();
  std::vector<InlayHint> found = inlay_hints(request.snapshot, request.selection());
  std::erase_if(found, [&](const InlayHint& hint) {
    return !(hint.is_type ? request.client.type_hints : request.client.input_hints);
  });
  if (request.run != nullptr && request.client.range_hints)
    std::ranges::move(range_hints(request.snapshot, *request.run, request.selection()),
                      std::back_inserter(found));
  for (const InlayHint& hint : found) {
    hints.push_back({{"position", request.position(hint.place)},
                     {"label", hint.label},
                     {"kind", hint.is_type ? Type : Parameter},
                     {"paddingRight", !hint.is_type}});
    if (!hint.tooltip.empty()) hints.back()["tooltip"] = hint.tooltip;
  }
  return hints;
}

Json on_dimensions(const Request& request) { return request.snapshot.inference().symbols; }

}  // namespace

std::vector<Handler> reading_handlers() {
  return {
      {"textDocument/hover", on_hover, "hoverProvider", true, Handler::InLiterals},
      {"textDocument/definition", on_definition, "definitionProvider", true, Handler::InLiterals},
      {"textDocument/references", on_references, "referencesProvider", true, Handler::InLiterals},
      {"textDocument/documentHighlight", on_highlights, "documentHighlightProvider", true,
       Handler::InLiterals},
      {"textDocument/documentSymbol", on_symbols, "documentSymbolProvider"},
      {"textDocument/foldingRange", on_folding, "foldingRangeProvider"},
      {"textDocument/inlayHint", on_inlay_hints, "inlayHintProvider", true, Handler::InLiterals},
      {"onnx/dimensions", on_dimensions, nullptr, true, Handler::InLiterals},
  };
}

}  // namespace onnx_lsp
