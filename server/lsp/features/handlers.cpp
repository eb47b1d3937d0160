#include "lsp/features/handlers.h"

#include "lsp/features/rules.h"

namespace onnx_lsp {

std::vector<Handler> all_handlers() {
  std::vector<Handler> all;
  for (const auto& family : {reading_handlers(), editing_handlers(), exploring_handlers(),
                             overview_handlers(), pattern_handlers(), run_handlers()})
    all.insert(all.end(), family.begin(), family.end());
  return all;
}

Json server_capabilities(const std::vector<Handler>& handlers, const Client& client) {
  constexpr int incremental = 2;
  Json capabilities{{"positionEncoding", "utf-16"},
                    {"textDocumentSync", {{"openClose", true}, {"change", incremental}}}};
  for (const Handler& handler : handlers) {
    if (handler.capability != nullptr && (!client.is_for_hosts || handler.reach == Handler::InLiterals))
      capabilities[handler.capability] = handler.options;
  }
  if (!client.action_literals && capabilities.contains("codeActionProvider")) {
    capabilities["codeActionProvider"] = true;
    capabilities["executeCommandProvider"]["commands"].push_back(apply_edit_command);
  }
  // A client that has commands of its own by these names would be asked to register them a second time.
  for (const char* command : {run_command, forget_run_command, rewrite_command, find_command}) {
    if (!client.has_commands && !client.is_for_hosts)
      capabilities["executeCommandProvider"]["commands"].push_back(command);
  }
  if (!client.is_for_hosts) capabilities["executeCommandProvider"]["commands"].push_back(declare_command);
  if (!client.prepares_renames && capabilities.contains("renameProvider"))
    capabilities["renameProvider"] = true;
  return capabilities;
}

Json answer(const Handler& handler, const Request& request) {
  if (request.snapshot.source().rules) return answer_in_rules(handler.method, request);
  const auto& literals = request.snapshot.literals();
  if (!literals) return handler.answer(request);
  const bool is_log = !request.snapshot.source().later_dumps.empty();
  if (handler.reach == Handler::InModels || (handler.reach == Handler::InDumps && !is_log)) return nullptr;
  const Json& params = request.params;
  const bool is_at_cursor = params.contains("position");
  const TextRange asked = is_at_cursor               ? TextRange{request.cursor(), request.cursor()}
                          : params.contains("range") ? request.selection()
                                                     : TextRange{0, request.snapshot.text().size()};
  Json all;
  for (const auto& [start, snapshot] : *literals) {
    const TextOffset end = start + snapshot->text().size();
    // Where one dump ends, the next one starts.
    const bool is_at_next = is_log && end == asked.begin && end < request.snapshot.text().size();
    if (asked.end < start || end < asked.begin || is_at_next) continue;
    Json found = handler.answer({*snapshot, request.uri, params, request.client, request.should_stop,
                                 &request.snapshot.text(), start});
    if (is_at_cursor || found.is_object()) return found;
    for (Json& each : found) all.push_back(std::move(each));
  }
  return all;
}

}  // namespace onnx_lsp
