// The requests that prepare a run and that report on the last one. Neither runs a model.

#include "lsp/running/runs.h"
#include "lsp/running/sample_params.h"
#include "onnx_lsp/model/ir_versions.h"
#include "onnx_lsp/report/run_report.h"
#include "onnx_lsp/runtime/inputs/inputs.h"
#include "requests/arguments.h"

namespace onnx_lsp {
namespace {

std::string path_in(const Json& options, const char* key) {
  return options.value(key, Json()).is_null() ? "" : file_of(options[key]).string();
}

/// `fed` is the tensor that a run would give the input, or null if it would give none.
Json input_json(const Snapshot& snapshot, const Value& input, const TensorProto* fed,
                const RunResults& results) {
  const auto given = std::ranges::find(results.given, static_cast<int>(input.id), &GivenInput::value);
  const auto [source, words] = [&]() -> std::pair<std::string, std::string> {
    if (fed == nullptr)
      return {"none", snapshot.facts(input).kind == Kind::Optional ? "left empty" : "the model's default"};
    if (given == results.given.end()) return {"madeUp", "made up"};
    return {given->is_file ? "file" : "literal", source_text(snapshot.model(), *given, fed->data_type())};
  }();
  return {{"source", source}, {"description", fed != nullptr ? array_type(*fed) + ", " + words : words}};
}

Json on_inputs(const Request& request) {
  require_syntax(request.snapshot.source());
  // The runner sees the model with no dimension bound.
  const auto unbound = request.snapshot.inference().is_bound
                           ? snapshot_of(request.snapshot.model().copy(), request.snapshot)
                           : nullptr;
  const Snapshot& snapshot = unbound ? *unbound : request.snapshot;
  Json json{{"inputs", Json::array()}, {"refusal", nullptr}, {"against", nullptr}};
  if (request.run != nullptr && !request.run->record().request.against.empty())
    json["against"] = file_uri(request.run->record().request.against);
  RunResults results;
  Feeds feeds;
  try {
    feeds = outline_feeds(snapshot, run_request_of(request.params, request.client, snapshot), results);
  } catch (const Error& error) {
    json["refusal"] = error.what();
  }
  json["notes"] = results.notes;
  std::vector<const Value*> inputs = required_inputs(snapshot.index());
  if (!lists_weights_as_inputs(snapshot.model().proto()))
    std::ranges::copy_if(snapshot.index().main().inputs, std::back_inserter(inputs),
                         [](const Value* each) { return each != nullptr && each->initializer != nullptr; });
  for (const Value* input : inputs) {
    Json& item =
        json["inputs"].emplace_back(Json{{"name", input->name}, {"type", describe(snapshot.facts(*input))}});
    const auto fed = std::ranges::find(feeds, input, &Feeds::value_type::first);
    if (json["refusal"].is_null())
      item.update(input_json(snapshot, *input, fed != feeds.end() ? &fed->second : nullptr, results));
  }
  return json;
}

Json on_report(const Request& request) {
  if (request.run == nullptr) return nullptr;
  return {{"markdown", run_report_for(request, *request.run)}, {"isStale", request.run->is_stale()}};
}

}  // namespace

RunRequest run_request_of(const Json& options, const Client& client, const Snapshot& snapshot) {
  RunRequest request = with_samples({.inputs = options.value("inputs", Strings()),
                                     .shapes = options.value("shapes", Strings()),
                                     .optimization = options.value("optimization", "none"),
                                     .request = client.run_settings},
                                    options)
                           .read(snapshot.model());
  request.inputs_path = path_in(options, "inputsUri");
  if (!request.inputs_path.empty() && !request.samples_path.empty())
    throw Error("a run takes either a file of inputs or samples, and not both");
  request.threads = std::max(0, options.value("threads", 0));
  request.against = path_in(options, "against");
  request.dims = options.value("dimensions", client.bindings);
  // The settings bind the dimensions of every model.
  std::erase_if(request.dims, [&](const auto& each) {
    return std::ranges::count(snapshot.inference().symbols, each.first) == 0;
  });
  request.seed = options.value("seed", request.seed);
  request.atol = options.value("atol", request.atol);
  request.rtol = options.value("rtol", request.rtol);
  request.profiles = options.value("profile", false);
  return request;
}

std::string run_report_for(const Request& request, const LastRun& run) {
  const auto link_to = [&](const Node& then) -> std::string {
    const Node* node = run.node_now(static_cast<int>(then.id));
    if (node == nullptr) return "";
    const Position at =
        request.snapshot.text().position(request.snapshot.locate(Part{node->proto, Role::Operator}).begin);
    return fmt::format("{}#L{},{}", request.uri, at.line + 1, at.column + 1);
  };
  const RunRecord& record = run.record();
  return run_markdown(
      *record.snapshot, record.request, record.results,
      {Uri(request.uri).file().filename().string(), run.is_stale() ? run.staleness() : "", link_to});
}

std::vector<Handler> run_handlers() { return {{"onnx/inputs", on_inputs}, {"onnx/runReport", on_report}}; }

}  // namespace onnx_lsp
