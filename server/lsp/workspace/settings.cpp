#include "lsp/workspace/settings.h"
#include "project/project.h"

namespace onnx_lsp {

std::shared_ptr<const Client> Settings::client() const {
  const std::scoped_lock lock(mutex_);
  return client_;
}

void Settings::set_client(Client client) {
  const std::scoped_lock lock(mutex_);
  client_ = std::make_shared<Client>(std::move(client));
}

void Settings::on_initialize(const Json& params) {
  set_client(Client::of(params));
  if (params.is_object() && params.value("initializationOptions", Json()).is_object())
    first_settings_ = params["initializationOptions"];
}

void Settings::on_change(const Json& params) {
  // A client either sends the settings, or only says that they have changed.
  const Json settings = params.value("/settings/onnx"_json_pointer, Json());
  settings.is_object() ? configure(settings) : ask_for_settings();
}

void Settings::ask_for_settings() {
  if (client()->gives_settings)
    newest_request_ =
        connection_.ask("workspace/configuration", {{"items", Json::array({{{"section", "onnx"}}})}});
}

void Settings::on_initialized() {
  if (client()->registers_settings) {
    const Json registration{{"id", "settings"},
                            {"method", "workspace/didChangeConfiguration"},
                            {"registerOptions", {{"section", "onnx"}}}};
    connection_.ask("client/registerCapability", {{"registrations", Json::array({registration})}});
  }
  if (client()->watches_files) {
    const Json watchers = Json::array({{{"globPattern", fmt::format("**/{}", project_file_name)}},
                                       {{"globPattern", "**/*.onnxtxt"}},
                                       {{"globPattern", "**/*.onnxrules"}}});
    const Json registration{{"id", "projects"},
                            {"method", "workspace/didChangeWatchedFiles"},
                            {"registerOptions", {{"watchers", watchers}}}};
    connection_.ask("client/registerCapability", {{"registrations", Json::array({registration})}});
  }
  ask_for_settings();
}

void Settings::on_response(const Json& id, const Json& result) {
  if (id.is_null() || id != newest_request_ || !result.is_array() || result.empty() || !result[0].is_object())
    return;
  Json settings = first_settings_;
  settings.update(result[0]);
  configure(settings);
}

void Settings::configure(const Json& settings) {
  newest_request_ = nullptr;
  const auto before = client();
  Client after = *before;
  after.configure(settings);
  set_client(after);
  const bool analyses_again = after.bindings != before->bindings ||
                              after.ignored_codes != before->ignored_codes ||
                              after.target_names != before->target_names ||
                              after.run_settings.library != before->run_settings.library ||
                              after.run_settings.providers != before->run_settings.providers;
  if (analyses_again) analyse_again_();
  if (after.refreshes_hints &&
      (analyses_again || after.type_hints != before->type_hints || after.input_hints != before->input_hints ||
       after.range_hints != before->range_hints))
    connection_.ask("workspace/inlayHint/refresh");
  if (after.refreshes_lenses && after.bindings != before->bindings)
    connection_.ask("workspace/codeLens/refresh");
}

}  // namespace onnx_lsp
