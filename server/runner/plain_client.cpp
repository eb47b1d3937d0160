// Starts the runners of plain runs, and watches over them.

#include <absl/strings/match.h>

#include <chrono>

#include "onnx_lsp/runtime/optimizer.h"
#include "runner/plain.h"
#include "runner/process.h"
#include "runner/runner.h"
#include "runner/wire.h"

namespace onnx_lsp {
namespace {

using Clock = std::chrono::steady_clock;

bool is_lack_of_memory(std::string_view failure) {
  return std::ranges::any_of(
      std::array{"memory runs out", "out of memory", "bad_alloc", "Failed to allocate"},
      [&](const char* words) { return absl::StrContains(failure, words); });
}

class PendingSession {
 public:
  PendingSession(const PlainRun& run, const RunRequest& settings, const ShouldStop& should_stop)
      : run_(run), settings_(settings), should_stop_(should_stop) {}

  /// A crash ends only the run that it is in, and another runner makes the rest.
  PlainResults results() {
    do {
      ask_runner();
    } while (!is_done());
    return std::move(results_);
  }

 private:
  [[nodiscard]] bool is_done() const {
    return !results_.load_failure.empty() || !results_.limit.empty() ||
           (is_loaded_ && results_.outcomes.size() >= run_.inputs.size());
  }

  void ask_runner() {
    static std::atomic<int> runners = 0;
    RunnerProcess process;
    process.send(
        {{"plain", to_wire(settings_)},
         {"model", run_.model},
         {"optimization", run_.optimization},
         {"disabled_passes", run_.disabled_passes},
         {"inputs", std::vector(run_.inputs.begin() + std::ssize(results_.outcomes), run_.inputs.end())},
         {"folder", run_.folder},
         {"outputs", fmt::format("outputs{}", ++runners)},
         {"lists_passes", run_.lists_passes}});
    is_loaded_ = false;
    for (last_heard_ = Clock::now(); !is_done();) {
      if (should_stop_ && should_stop_()) throw Cancelled();
      if (settings_.time_limit > 0 &&
          std::chrono::duration<double>(Clock::now() - last_heard_).count() > settings_.time_limit)
        results_.limit =
            fmt::format("a run was stopped at the time limit of {:g} seconds", settings_.time_limit);
      if (!process.exchange(std::bind_front(&PendingSession::take, this)) && !is_done())
        return fail(process.cause_of_end());
    }
  }

  void take(const Json& message) {
    last_heard_ = Clock::now();
    if (message.contains("runtime")) results_.runtime = message["runtime"];
    if (message.contains("passes")) {
      results_.passes = message["passes"].get<std::vector<std::string>>();
      is_loaded_ = true;
    }
    if (message.contains("outputs")) results_.outcomes.push_back({.outputs = message["outputs"]});
    if (message.contains("failure")) fail(message["failure"]);
  }

  void fail(const std::string& cause) {
    if (is_lack_of_memory(cause)) {
      results_.limit = "a run needed more memory than there is";
    } else if (is_loaded_) {
      results_.outcomes.push_back({.failure = cause});
    } else {
      results_.load_failure = cause;
    }
  }

  const PlainRun& run_;
  const RunRequest& settings_;
  const ShouldStop& should_stop_;
  PlainResults results_;
  bool is_loaded_ = false;
  Clock::time_point last_heard_;
};

}  // namespace

RunPlain plain_runner(RunRequest settings, ShouldStop should_stop) {
  return [settings = std::move(settings), should_stop = std::move(should_stop)](const PlainRun& run) {
    return PendingSession(run, settings, should_stop).results();
  };
}

RunResults run_as_asked(const Snapshot& snapshot, const RunRequest& request, const Progress& progress) {
  RunResults results = run_model(snapshot, request, progress);
  if (request.optimization != "none")
    results.optimized = compare_optimized(snapshot, request, plain_runner(request, progress.should_stop),
                                          progress.should_stop);
  return results;
}

}  // namespace onnx_lsp
