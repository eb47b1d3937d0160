// The requests that help to write a model.

#include <set>
#include "lsp/features/handlers.h"
#include "lsp/features/interface_actions.h"
#include "lsp/features/rules.h"
#include "lsp/files/rewriting.h"
#include "onnx_lsp/deploy/target.h"
#include "onnx_lsp/ide/edit/actions.h"
#include "onnx_lsp/ide/edit/completion.h"
#include "onnx_lsp/ide/edit/formatting.h"
#include "onnx_lsp/ide/edit/model_edits.h"
#include "onnx_lsp/ide/edit/rename.h"
#include "onnx_lsp/ide/edit/view_actions.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/snapshot/declared.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

Json edits_json(const Request& request, const Edits& edits) {
  Json list = Json::array();
  for (const TextEdit& edit : edits)
    list.push_back({{"range", request.range(edit.range)}, {"newText", edit.text}});
  return list;
}

Json workspace_edit(const Request& request, const Edits& edits) {
  Json json;
  json["changes"][request.uri] = edits_json(request, edits);
  return json;
}

Json on_completion(const Request& request) {
  return completions_json(request, complete(request.snapshot, request.cursor()));
}

Json on_signature(const Request& request) {
  const auto found = signature_at(request.snapshot, request.cursor());
  if (!found) return nullptr;
  const Text label(found->label);
  Json parameters = Json::array();
  for (const auto& each : found->parameters) {
    const Json offsets{label.position(each.range.begin).column, label.position(each.range.end).column};
    parameters.push_back({{"label", request.client.label_offsets ? offsets : Json(label.slice(each.range))},
                          {"documentation", markup(each.description, request.client.markdown_signatures)}});
  }
  return {{"signatures", Json::array({{{"label", found->label}, {"parameters", parameters}}})},
          {"activeSignature", 0},
          {"activeParameter", found->active}};
}

Json on_prepare_rename(const Request& request) {
  const Editor refuses_a_view(request.snapshot);
  const auto found = find_renamable(request.snapshot, request.cursor());
  return found ? Json{{"range", request.range(found->range)}, {"placeholder", found->name}} : Json();
}

Json on_rename(const Request& request) {
  return workspace_edit(request, rename(request.snapshot, request.cursor(), request.params.at("newName")));
}

Json on_formatting(const Request& request) {
  // Formatting on save must not complain of a line that is half typed.
  if (request.snapshot.is_view() || request.snapshot.has_syntax_errors()) return nullptr;
  const Text& text = request.snapshot.text();
  const std::string result = formatted(std::make_shared<Text>(text), request.snapshot.dialect());
  return edits_json(request, result == text.str() ? Edits() : Edits{{{0, text.size()}, result}});
}

/// Makes an action that runs a command on the request's document.
Json command_action(const Request& request, const char* kind, const std::string& title, const char* name,
                    Json arguments) {
  arguments["textDocument"]["uri"] = request.uri;
  const Json command{{"title", title}, {"command", name}, {"arguments", Json::array({std::move(arguments)})}};
  return request.client.action_literals ? Json{{"title", title}, {"kind", kind}, {"command", command}}
                                        : command;
}

/// Offers each other opset that would get a fault in the selection past the target.
void add_opset_fixes(const Request& request, std::span<const Diagnostic> faults, Json& actions) {
  const TextRange selection = request.selection();
  std::set<int> offered;
  for (const Diagnostic& fault : faults) {
    const int opset = fault.workaround.opset;
    if (opset == 0) continue;
    const TextRange place = request.snapshot.locate(fault);
    if (place.begin <= selection.end && selection.begin <= place.end && offered.insert(opset).second)
      actions.push_back(command_action(request, "quickfix",
                                       fmt::format("Convert the model to opset {}", opset), rewrite_command,
                                       {{"opset", opset}}));
  }
}

/// Offers to repair the nodes of each operator in the selection that a target's table does not take.
void add_repairs(const Request& request, std::span<const Diagnostic> faults, Json& actions) {
  const TextRange selection = request.selection();
  std::set<std::string> offered;
  for (const Diagnostic& fault : faults) {
    const std::string& target = fault.workaround.target;
    const auto is_selected = [&](const auto& marked) {
      const TextRange place = request.snapshot.locate(marked);
      return place.begin <= selection.end && selection.begin <= place.end;
    };
    if (target.empty() ||
        (!is_selected(fault) && std::ranges::none_of(fault.related, is_selected, &Related::part)))
      continue;
    const std::string name = printable(fs::path(target).stem().string());
    const auto offer = [&](const std::string& what, Json arguments) {
      const std::string title = fmt::format("Repair {} for {}", what, name);
      arguments["target"] = target;
      if (offered.insert(title).second)
        actions.push_back(command_action(request, "quickfix", title, rewrite_command, std::move(arguments)));
    };
    if (const Node* node = request.snapshot.index().node_at(fault.part))
      offer(fmt::format("the {} nodes", printable(node->proto->op_type())),
            {{"operators", {node->proto->op_type()}}});
    offer("the whole model", Json::object());
  }
}

void add_declaration_fix(const Request& request, Json& actions) {
  const Node* node = request.snapshot.node_at(request.selection().begin);
  if (node == nullptr || node->schema != nullptr || node->callee != nullptr || is_broken(*node->proto) ||
      !node->opset || newest_opset(node->proto->domain()) || !is_identifier(node->proto->op_type()) ||
      is_exporter_fallback(*node))
    return;
  actions.push_back(command_action(
      request, "quickfix", fmt::format("Declare {} in the project", quote(operator_name(*node->proto))),
      declare_command, {{"text", start_of_declaration(request.snapshot, *node)}}));
}

std::span<const Diagnostic> late_faults_of(const Request& request) {
  return request.late_faults != nullptr ? std::span(*request.late_faults) : std::span<const Diagnostic>();
}

Json on_actions(const Request& request) {
  const Json only = request.params.value("/context/only"_json_pointer, Json());
  const auto is_wanted = [&](std::string_view kind) {
    return only.is_null() || std::ranges::any_of(only, [&](const Json& each) {
             return kind.starts_with(each.get<std::string>());
           });
  };
  Json actions = Json::array();
  const auto add = [&](const char* kind, const std::vector<Action>& found) {
    for (const Action& each : found) {
      Json& action = actions.emplace_back(
          Json{{"title", each.title}, {"kind", kind}, {"edit", workspace_edit(request, each.edits)}});
      if (each.diagnostic != nullptr)
        action["diagnostics"] = Json::array({request.diagnostic(*each.diagnostic)});
      // For a client that takes commands only, the action is one too, and the client ignores the other
      // fields.
      if (!request.client.action_literals)
        action.update({{"command", apply_edit_command}, {"arguments", Json::array({action["edit"]})}});
    }
  };
  const bool can_rewrite = request.host == nullptr &&
                           (request.client.has_commands || request.snapshot.source().format == Format::Text);
  if (is_wanted("quickfix")) {
    const auto late_faults = late_faults_of(request);
    add("quickfix", quick_fixes(request.snapshot, request.selection(), late_faults));
    if (can_rewrite) add_opset_fixes(request, late_faults, actions);
    if (can_rewrite) add_repairs(request, late_faults, actions);
    if (request.host == nullptr) add_declaration_fix(request, actions);
  }
  if (is_wanted("refactor.rewrite"))
    add("refactor.rewrite", refactorings(request.snapshot, request.selection().begin));
  if (const auto size = can_rewrite && is_wanted("refactor.rewrite")
                            ? fixed_size_at(request.snapshot, request.selection().begin)
                            : std::nullopt) {
    actions.push_back(command_action(request, "refactor.rewrite",
                                     fmt::format("Free this size, as '{}'", size->name), rewrite_command,
                                     {{"shapes", size->shapes}}));
  }
  for (CommandOffer& each : can_rewrite&& is_wanted("refactor.interface") ? interface_offers(request)
                                                                          : std::vector<CommandOffer>())
    actions.push_back(
        command_action(request, "refactor.interface", each.title, each.command, std::move(each.arguments)));
  if (const std::string pattern =
          request.host == nullptr && is_wanted("refactor.find") ? pattern_of_selection(request) : "";
      !pattern.empty())
    actions.push_back(command_action(request, "refactor.find", "Find nodes like these", find_command,
                                     {{"pattern", pattern}}));
  return actions;
}

Json on_text_actions(const Request& request) {
  Json actions = Json::array();
  for (const auto& [title, is_fix, place] :
       actions_in_text(request.snapshot, request.selection(), late_faults_of(request), request.should_stop))
    actions.push_back({{"title", title},
                       {"kind", is_fix ? "quickfix" : "refactor.rewrite"},
                       {"position", {{"line", place.line}, {"character", place.column}}}});
  return actions;
}

}  // namespace

Json completions_json(const Request& request, const Completions& found) {
  enum : std::uint8_t {
    Function = 3,
    Variable = 6,
    Class = 7,
    Property = 10,
    Value = 12,
    EnumMember = 20,
    Operator = 24,
    TypeParameter = 25
  };
  const auto kinds =
      request.client.newer_completion_kinds
          ? std::array{Operator, Function, Variable, Property, EnumMember, Class, TypeParameter}
          : std::array{Function, Function, Variable, Property, Value, Class, Variable};
  constexpr int snippet_format = 2;
  const Json range = request.range(found.word);
  // A client matches what has been typed, any quote included, against the filter text.
  const std::string_view typed = request.snapshot.text().slice(found.word);
  const std::string opening(typed.substr(0, typed.find_first_not_of("%\"':")));
  Json items = Json::array();
  for (const Completion& each : found.items) {
    const bool is_snippet = request.client.snippets && !each.snippet.empty();
    Json item;
    item["label"] = each.label;
    item["kind"] = kinds.at(static_cast<size_t>(each.kind));
    item["sortText"] = fmt::format("{:04}", items.size());
    item["textEdit"]["range"] = range;
    item["textEdit"]["newText"] = is_snippet ? each.snippet : each.text;
    if (!opening.empty() || typed.find("::") != std::string_view::npos)
      item["filterText"] = each.text.find("::") != std::string::npos ? each.text : opening + each.label;
    if (is_snippet) item["insertTextFormat"] = snippet_format;
    if (!each.detail.empty()) item["detail"] = each.detail;
    if (!each.markdown.empty())
      item["documentation"] = markup(each.markdown, request.client.markdown_completions);
    items.push_back(std::move(item));
  }
  Json list{{"isIncomplete", found.is_partial}};
  list["items"] = std::move(items);
  return list;
}

std::vector<Handler> editing_handlers() {
  return {
      {"textDocument/completion",
       on_completion,
       "completionProvider",
       // A line often ends after any other bracket, where a list would take the Enter for a choice.
       {{"triggerCharacters", {"[", "\"", "%", ":"}}}},
      {"textDocument/signatureHelp",
       on_signature,
       "signatureHelpProvider",
       {{"triggerCharacters", {"(", "<", "{", ","}}}},
      {"textDocument/prepareRename", on_prepare_rename},
      {"textDocument/rename", on_rename, "renameProvider", {{"prepareProvider", true}}},
      {"textDocument/formatting", on_formatting, "documentFormattingProvider"},
      {"textDocument/codeAction",
       on_actions,
       "codeActionProvider",
       {{"codeActionKinds", {"quickfix", "refactor"}}}},
      {"onnx/textActions", on_text_actions},
      {"onnx/rewriteChoices", on_rewrite_choices},
      {"onnx/checkRewrite", on_check_rewrite},
  };
}

}  // namespace onnx_lsp
