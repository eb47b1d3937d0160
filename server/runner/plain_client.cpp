// Asks the runner for plain runs.

#include <absl/strings/match.h>

#include "runner/plain.h"
#include "runner/process.h"
#include "runner/runner.h"
#include "runner/wire.h"

namespace onnx_lsp {
namespace {

bool is_lack_of_memory(std::string_view failure) {
  return std::ranges::any_of(
      std::array{"memory runs out", "out of memory", "bad_alloc", "Failed to allocate"},
      [&](const char* words) { return absl::StrContains(failure, words); });
}

/// Has the runner load a model, and make the runs that `results` lacks. Returns whether none is then left.
bool ask_session(RunnerProcess& runner, const PlainRun& run, const RunRequest& settings,
                 const ShouldStop& should_stop, PlainResults& results) {
  static std::atomic<int> sessions = 0;
  const auto done = std::ssize(results.outcomes);
  bool is_loaded = false;
  const auto is_finished = [&] {
    return !results.load_failure.empty() || !results.limit.empty() ||
           (is_loaded && results.outcomes.size() >= run.inputs.size());
  };
  const auto fail = [&](const std::string& cause) {
    if (is_lack_of_memory(cause)) {
      results.limit = "a run needed more memory than there is";
    } else {
      (is_loaded ? results.outcomes.emplace_back().failure : results.load_failure) = cause;
    }
  };
  const auto take = [&](const Json& message) {
    // The first message of a session is that of the runtime's version.
    if (message.contains("runtime")) {
      results.runtime = message["runtime"];
      results.outcomes.resize(done);
      is_loaded = false;
    }
    if (message.contains("passes")) results.passes = message["passes"].get<std::vector<std::string>>();
    is_loaded = is_loaded || message.contains("passes");
    if (message.contains("outputs"))
      results.outcomes.push_back({.outputs = message["outputs"], .seconds = message.value("seconds", 0.0)});
    if (message.contains("failure")) fail(message["failure"]);
  };
  const auto end = runner.ask({{"plain", to_wire(settings)},
                               {"model", run.model},
                               {"optimization", run.optimization},
                               {"disabled_passes", run.disabled_passes},
                               {"inputs", std::vector(run.inputs.begin() + done, run.inputs.end())},
                               {"folder", run.folder},
                               {"outputs", fmt::format("outputs{}", ++sessions)},
                               {"lists_passes", run.lists_passes},
                               {"is_timed", run.is_timed}},
                              settings.time_limit, should_stop, take);
  if (!end || is_finished()) return is_finished();
  if (end->has_timed_out)
    results.limit = fmt::format("a run was stopped at the time limit of {:g} seconds", settings.time_limit);
  if (!end->has_timed_out) fail(end->cause);
  return is_finished();
}

}  // namespace

RunPlain plain_runner(RunnerProcess& runner, RunRequest settings, ShouldStop should_stop) {
  return
      [&runner, settings = std::move(settings), should_stop = std::move(should_stop)](const PlainRun& run) {
        PlainResults results;
        // A crash ends only the run that it is in, and a new runner makes the rest.
        while (!ask_session(runner, run, settings, should_stop, results)) {
        }
        return results;
      };
}

}  // namespace onnx_lsp
