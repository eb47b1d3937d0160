#include "lsp/files/merging.h"

#include "lsp/protocol/uri.h"
#include "onnx_lsp/transform/rebase.h"
#include "project/project.h"

namespace onnx_lsp {
namespace {

/// Lists the errors of a merged text that the model which it was merged into does not have. Edits that touch
/// no common line can still clash, as when a new node reads a value by the name that it had.
Json new_errors(const std::string& text, const fs::path& file, const ShouldStop& should_stop) {
  AnalysisOptions options = project_of(file)->options({});
  options.should_stop = should_stop;
  const std::string uri = text_uri(file);
  Source source = parse_source(std::make_shared<Text>(text), Format::Text, {should_stop});
  Uri(uri).place(source.model);
  const Snapshot merged(std::move(source), options);
  const auto is_error = [](const Diagnostic& each) { return each.severity == Severity::Error; };
  Json errors = Json::array();
  if (std::ranges::none_of(merged.diagnostics(), is_error)) return errors;
  const Snapshot model(read_source(file), options);
  absl::flat_hash_map<std::string_view, int> known;
  for (const Diagnostic& each : model.diagnostics() | std::views::filter(is_error)) ++known[each.message];
  const Client client;
  const Request request{merged, uri, errors, client};
  for (const Diagnostic& each : merged.diagnostics() | std::views::filter(is_error)) {
    if (known[each.message]-- <= 0)
      errors.push_back({{"message", each.message}, {"range", request.range(merged.locate(each))}});
  }
  return errors;
}

}  // namespace

Json on_merge(const Json& params, const std::string& window, const Progress& progress) {
  const auto file = file_of(params.at("uri"));
  Rebased merged = rebase(params.at("text").get_ref<const std::string&>(), file,
                          params.value("unsavedOnly", false) ? CarriedEdits::Unsaved : CarriedEdits::All,
                          window, progress);
  Json errors = merged.conflicts == 0 ? new_errors(merged.text, file, progress.should_stop) : Json::array();
  return {{"uri", text_uri(file)},
          {"text", std::move(merged.text)},
          {"conflicts", merged.conflicts},
          {"errors", std::move(errors)},
          {"lacksSavedEdits", merged.lacks_saved_edits}};
}

}  // namespace onnx_lsp
