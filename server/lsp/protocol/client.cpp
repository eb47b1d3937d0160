#include "lsp/protocol/protocol.h"
#include "lsp/protocol/uri.h"
#include "project/project.h"

namespace onnx_lsp {
namespace {

Json given(const Json& json, const char* path) {
  const Json::json_pointer pointer(path);
  return json.contains(pointer) ? json.at(pointer) : Json();
}

}  // namespace

Client Client::of(const Json& params) {
  const Json features = given(params, "/capabilities/textDocument");
  const auto prefers_markdown = [&](const char* path) {
    const Json formats = given(features, path);
    return formats.is_array() && !formats.empty() && formats[0] == "markdown";
  };
  // A client that does not describe a feature at all gets its full form.
  const auto has_or_says_nothing = [&](const std::string& feature, const char* path) {
    const Json value = given(features, (feature + path).c_str());
    return given(features, feature.c_str()).is_null() || (!value.is_null() && value != false);
  };
  Client client{
      .markdown_hovers = prefers_markdown("/hover/contentFormat"),
      .markdown_completions = prefers_markdown("/completion/completionItem/documentationFormat"),
      .markdown_signatures = prefers_markdown("/signatureHelp/signatureInformation/documentationFormat"),
      .definition_links = given(features, "/definition/linkSupport") == true,
      .action_literals = given(features, "/codeAction/codeActionLiteralSupport").is_object(),
      .label_offsets = has_or_says_nothing("/signatureHelp",
                                           "/signatureInformation/parameterInformation/labelOffsetSupport"),
      .prepares_renames = has_or_says_nothing("/rename", "/prepareSupport"),
      .newer_symbol_kinds = has_or_says_nothing("/documentSymbol", "/symbolKind/valueSet"),
      .newer_completion_kinds = has_or_says_nothing("/completion", "/completionItemKind/valueSet"),
      .gives_settings = given(params, "/capabilities/workspace/configuration") == true,
      .registers_settings =
          given(params, "/capabilities/workspace/didChangeConfiguration/dynamicRegistration") == true,
      .refreshes_lenses = given(params, "/capabilities/workspace/codeLens/refreshSupport") == true,
      .nested_symbols =
          given(params, "/capabilities/textDocument/documentSymbol/hierarchicalDocumentSymbolSupport") ==
          true,
      .snippets =
          given(params, "/capabilities/textDocument/completion/completionItem/snippetSupport") == true,
      .refreshes_hints = given(params, "/capabilities/workspace/inlayHint/refreshSupport") == true,
      .shows_progress = given(params, "/capabilities/window/workDoneProgress") == true,
      .watches_files =
          given(params, "/capabilities/workspace/didChangeWatchedFiles/dynamicRegistration") == true,
      .shows_documents = given(params, "/capabilities/window/showDocument/support") == true,
      .takes_versioned_edits = given(params, "/capabilities/workspace/workspaceEdit/documentChanges") == true,
      .has_commands = given(params, "/initializationOptions/commands") == true,
      .is_for_hosts = given(params, "/initializationOptions/embedded") == true};
  Json uris = Json::array({given(params, "/rootUri")});
  for (const Json& folder : given(params, "/workspaceFolders")) uris.push_back(given(folder, "/uri"));
  for (const Json& uri : uris) {
    auto folder = uri.is_string() ? Uri(uri.get<std::string>()).file() : "";
    if (!folder.empty()) client.workspace.push_back(std::move(folder));
  }
  client.configure(given(params, "/initializationOptions"));
  return client;
}

void Client::configure(const Json& settings) {
  bindings.clear();
  const Json dimensions = given(settings, "/dimensions");
  for (const auto& entry : dimensions.items()) {
    if (entry.value().is_number_integer() && entry.value() >= 0) bindings[entry.key()] = entry.value();
  }
  target_names.clear();
  // Going through a string gives that string.
  for (const Json& name : given(settings, "/target")) {
    if (name.is_string() && !name.get<std::string>().empty()) target_names.push_back(name);
  }
  ignored_codes.clear();
  for (const Json& code : given(settings, "/diagnostics/ignore")) {
    if (code.is_string()) ignored_codes.insert(code.get<std::string>());
  }
  const Json most_items = given(settings, "/outline/limit");
  outline_limit = most_items.is_number_unsigned() ? most_items.get<size_t>() : 0;
  type_hints = given(settings, "/inlayHints/types") != false;
  input_hints = given(settings, "/inlayHints/inputNames") != false;
  range_hints = given(settings, "/inlayHints/ranges") != false;
  run_settings = {};
  if (const Json path = given(settings, "/runtime/path"); path.is_string()) run_settings.library = path;
  if (const Json limit = given(settings, "/runtime/timeLimit"); limit.is_number())
    run_settings.time_limit = limit;
  for (const Json& provider : given(settings, "/runtime/providers")) {
    if (provider.is_string()) run_settings.providers.push_back(provider);
  }
}

}  // namespace onnx_lsp
