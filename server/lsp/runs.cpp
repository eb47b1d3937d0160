#include "lsp/runs.h"

#include "onnx_lsp/report/run_report.h"
#include "onnx_lsp/support/spelling.h"
#include "runner/plain.h"
#include "runner/runner.h"

namespace onnx_lsp {
namespace {

std::string path_in(const Json& options, const char* key) {
  return options.contains(key) ? file_of(options[key]).string() : "";
}

RunRequest request_of(const Json& options, const Client& client) {
  RunRequest request = client.run_settings;
  request.inputs = options.value("inputs", request.inputs);
  request.inputs_path = path_in(options, "inputsUri");
  request.against = path_in(options, "against");
  request.dims = options.value("dimensions", client.bindings);
  request.seed = options.value("seed", request.seed);
  request.atol = options.value("atol", request.atol);
  request.rtol = options.value("rtol", request.rtol);
  request.profiles = options.value("profile", false);
  request.optimization = options.value("optimization", request.optimization);
  return request;
}

/// Gives the results as `run --json` does, with only the outputs for values, and with words for the user.
Json answer_of(const Request& asked, RunRequest request, const RunResults& results) {
  const Index& index = asked.snapshot.index();
  const std::string page = run_page(asked.snapshot, request, results, true);
  for (const Value* output : index.main().outputs) {
    if (output != nullptr) request.chosen.push_back(static_cast<int>(output->id));
  }
  Json json = run_json(asked.snapshot, request, results);
  json.update({{"message", run_headline(index, results)},
               {"markdown", page},
               {"hasFault", has_fault(index, results)},
               {"range", nullptr}});
  for (const Finding* each : {&results.first_difference, &results.first_non_finite, &results.failure}) {
    if (each->node != no_id)
      json["range"] =
          asked.range(asked.snapshot.locate(Part{index.nodes()[each->node].proto, Role::Operator}));
  }
  return json;
}

}  // namespace

RunCommands::Documents RunCommands::showing_runs_of(const std::string& uri) const {
  const auto open = workspace_.sharing_runs_with(uri);
  return {open.begin(), open.end()};
}

void RunCommands::refresh(const Documents& documents) {
  for (const auto& each : documents) {
    if (const auto open = each.lock()) open->publish_again();
  }
  const auto client = settings_.client();
  if (client->refreshes_hints) connection_.ask("workspace/inlayHint/refresh");
  if (client->refreshes_lenses) connection_.ask("workspace/codeLens/refresh");
}

void RunCommands::run(const Replies::Ticket& ticket, const Json& params) {
  const Json& options = params.at("arguments").at(0);
  Document& document = workspace_.document(options);
  const auto client = settings_.client();
  const RunRequest asked = request_of(options, *client);
  *std::exchange(is_replaced_, std::make_shared<std::atomic<bool>>(false)) = true;
  document.with_snapshot(
      ticket.is_answered, [=, this, uri = document.uri(), documents = showing_runs_of(document.uri()),
                           is_replaced = is_replaced_](const SnapshotPtr& snapshot) {
        connection_.replies.answer(ticket, [&] {
          if (snapshot->literals()) throw Error("a model in a log or in a Python or C++ file cannot be run");
          RunRequest request = asked;
          // The settings bind the dimensions of every model.
          std::erase_if(request.dims, [&](const auto& each) {
            return std::ranges::count(snapshot->inference().symbols, each.first) == 0;
          });
          WorkProgress progress(connection_.transport, params.value("workDoneToken", Json()),
                                "Running the model");
          const auto is_unwanted = [&] {
            return *ticket.is_answered || *is_replaced ||
                   std::ranges::all_of(documents, &std::weak_ptr<Document>::expired);
          };
          const auto record = std::make_shared<RunRecord>(
              snapshot,
              run_as_asked(*snapshot, request, {is_unwanted, [&](double share) { progress.report(share); }}));
          workspace_.last_runs.set(uri, record);
          refresh(documents);
          Json answer = answer_of({*snapshot, uri, params, *client}, request, record->results);
          if (!client->has_commands)
            connection_.notify("window/showMessage",
                               {{"type", answer["hasFault"] == true ? warning_message : info_message},
                                {"message", answer["message"]}});
          return answer;
        });
      });
}

void RunCommands::forget(const Replies::Ticket& ticket, const Json& params) {
  const std::string uri = workspace_.document(params.at("arguments").at(0)).uri();
  workspace_.last_runs.set(uri, nullptr);
  refresh(showing_runs_of(uri));
  connection_.replies.answer(ticket, [] { return Json(); });
}

}  // namespace onnx_lsp
