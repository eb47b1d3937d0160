#include "lsp/running/runs.h"

#include "onnx_lsp/report/run_report.h"
#include "runner/plain.h"
#include "runner/runner.h"

namespace onnx_lsp {
namespace {

using namespace std::chrono_literals;

/// A client's watchers hear nothing of files outside its workspace, so a run's files are polled this often.
constexpr auto watching_period = 500ms;

/// Gives the results as `run --json` does, with only the outputs for values, and with words for the user.
Json answer_of(const Request& asked, const RunRecord& record) {
  const Index& index = asked.snapshot.index();
  const RunResults& results = record.results;
  RunRequest request = record.request;
  for (const Value* output : index.main().outputs) {
    if (output != nullptr) request.chosen.push_back(static_cast<int>(output->id));
  }
  Json json = run_json(asked.snapshot, request, results);
  json.update({{"message", run_headline(asked.snapshot, request, results)},
               {"markdown", run_report_for(asked, LastRun(record, asked.snapshot))},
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

void RunCommands::watch_files() {
  if (std::exchange(is_watching_, true)) return;
  workers_.repeat(watching_period, [this] {
    if (const Documents documents = workspace_.last_runs.check_files(); !documents.empty())
      refresh(documents);
  });
}

void RunCommands::run(const Replies::Ticket& ticket, const Json& params) {
  const Json& given = params.at("arguments").at(0);
  Document& document = workspace_.document(given);
  Json options =
      given.value("again", false) ? workspace_.last_runs.options_of(document.uri()) : Json::object();
  options.update(given);
  const auto client = settings_.client();
  watch_files();
  *std::exchange(is_replaced_, std::make_shared<std::atomic<bool>>(false)) = true;
  document.with_snapshot(ticket.is_answered, [=, this, uri = document.uri(),
                                              documents = showing_runs_of(document.uri()),
                                              is_replaced = is_replaced_](const SnapshotPtr& snapshot) {
    connection_.replies.answer(ticket, [&] {
      if (snapshot->literals()) throw Error("a model in a log or in a Python or C++ file cannot be run");
      const RunRequest request = run_request_of(options, *client, *snapshot);
      WorkProgress progress(connection_.transport, params.value("workDoneToken", Json()),
                            "Running the model");
      const auto is_unwanted = [&] {
        return *ticket.is_answered || *is_replaced ||
               std::ranges::all_of(documents, &std::weak_ptr<Document>::expired);
      };
      const auto record = record_run(snapshot, request, [&] {
        RunResults results =
            run_as_asked(*snapshot, request, {is_unwanted, [&](double share) { progress.report(share); }});
        if (results.has_timed_out)
          results.failure.message += ". The setting onnx.runtime.timeLimit raises the limit";
        return results;
      });
      workspace_.last_runs.set(uri, record, options);
      refresh(documents);
      Json answer = answer_of({*snapshot, uri, params, *client}, *record);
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
