#include "lsp/protocol.h"
#include "lsp/uri.h"

namespace onnx_lsp {
namespace {

Json given(const Json& json, const char* path) {
  const Json::json_pointer pointer(path);
  return json.contains(pointer) ? json.at(pointer) : Json();
}

}  // namespace

Client Client::of(const Json& params) {
  const Json formats = given(params, "/capabilities/textDocument/hover/contentFormat");
  Client client{
      .markdown = formats.is_null() || std::ranges::count(formats, "markdown") > 0,
      .nested_symbols =
          given(params, "/capabilities/textDocument/documentSymbol/hierarchicalDocumentSymbolSupport") ==
          true,
      .snippets =
          given(params, "/capabilities/textDocument/completion/completionItem/snippetSupport") == true,
      .refreshes_hints = given(params, "/capabilities/workspace/inlayHint/refreshSupport") == true,
      .shows_progress = given(params, "/capabilities/window/workDoneProgress") == true,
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
  ignored_codes.clear();
  for (const Json& code : given(settings, "/diagnostics/ignore")) {
    if (code.is_string()) ignored_codes.insert(code.get<std::string>());
  }
  type_hints = given(settings, "/inlayHints/types") != false;
  input_hints = given(settings, "/inlayHints/inputNames") != false;
}

}  // namespace onnx_lsp
