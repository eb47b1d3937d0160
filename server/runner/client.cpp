// Asks the runner for a run with probes.

#include "onnx_lsp/model/names.h"
#include "onnx_lsp/support/spelling.h"
#include "runner/process.h"
#include "runner/runner.h"
#include "runner/wire.h"

namespace onnx_lsp {
namespace {

Json request_message(const Snapshot& snapshot, const RunRequest& request, const ScratchFolder& folder,
                     const Model* given) {
  require_syntax(snapshot.source());
  Json message{{"request", to_wire(request)},
               {"model", to_wire(snapshot.model())},
               {"folder", folder.path().string()}};
  if (given != nullptr) message["other"] = to_wire(*given);
  return message;
}

/// Says that a run has ended early, and where it was. `last_node` is the last that gave its results.
Finding early_end(const Index& index, const std::string& cause, int last_node) {
  if (last_node == no_id) return {.message = cause};
  // A node in a subgraph stands for the loop or the branch that was running.
  const auto nodes = index.nodes();
  const Node& last = nodes[last_node];
  const Node& place = last.scope->owner != nullptr ? *last.scope->owner : last;
  return {.node = static_cast<int>(place.id),
          .message =
              fmt::format("{}. It was last seen {} this {}", cause, &place == &last ? "just past" : "inside",
                          printable(operator_name(*place.proto)))};
}

}  // namespace

RunResults run_model(RunnerProcess& runner, const Snapshot& snapshot, const RunRequest& request,
                     const Progress& progress, const Model* other) {
  const ScratchFolder folder;
  RunResults results;
  int last_node = no_id;
  std::string cause;
  const auto take = [&](const Json& message) {
    if (message.contains("share")) {
      last_node = message.at("node");
      if (progress.report) progress.report(message.at("share"));
    }
    if (message.contains("results")) results = results_from(message.at("results"));
    if (message.contains("failure")) cause = message.at("failure");
  };
  if (const auto end = runner.ask(request_message(snapshot, request, folder, other), request.time_limit,
                                  progress.should_stop, take)) {
    results.has_timed_out = end->has_timed_out;
    cause = end->has_timed_out
                ? fmt::format("the run was stopped at its limit of {:g} seconds", request.time_limit)
                : end->cause;
  }
  results.values.resize(snapshot.index().values().size());
  if (!cause.empty()) results.failure = early_end(snapshot.index(), cause, last_node);
  return results;
}

}  // namespace onnx_lsp
