#include "browser/runner.h"

#include <absl/cleanup/cleanup.h>

#include "browser/host.h"
#include "browser/loop.h"
#include "onnx_lsp/support/spelling.h"
#include "runner/plain.h"
#include "runner/runner.h"

namespace onnx_lsp {

struct RunnerProcess::Child {
  Child() = default;
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { host_stop_runtime(number); }

  const int number = host_start_runtime();
};

namespace {

struct Asking {
  int runtime;
  double time_limit;
  const ShouldStop& should_stop;
};

/// The run that is going on. Another may start while it waits, and then ends before it goes on.
const Asking* asking = nullptr;

}  // namespace

Json ask_runtime(const Json& request) {
  const Asking& own = *asking;
  const auto start = std::chrono::steady_clock::now();
  // The runtime's download takes as long as the reader's connection needs.
  const auto is_late = [&] {
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
    return own.time_limit > 0 && request["kind"] != "start" && spent.count() > own.time_limit;
  };
  const auto is_unwanted = [&] { return own.should_stop && own.should_stop(); };
  host_ask_runtime(own.runtime, json_text(request).c_str());
  std::optional<std::string> text;
  work_until([&] { return is_unwanted() || (text = taken(host_take_answer(own.runtime))) || is_late(); });
  if (!text && is_unwanted()) throw Cancelled();
  if (!text) throw RunInterrupted("", true);
  Json answer = Json::parse(*text);
  if (!answer.contains("crash")) return answer;
  const std::string cause = printable(answer["crash"].get<std::string>());
  if (request["kind"] == "start") throw Error("cannot load ONNX Runtime: {}", cause);
  throw RunInterrupted("ONNX Runtime crashed: " + cause);
}

RunnerProcess::RunnerProcess() = default;
RunnerProcess::~RunnerProcess() = default;

std::optional<RunnerProcess::Interruption> RunnerProcess::ask(const Json& request, double time_limit,
                                                              const ShouldStop& should_stop,
                                                              const Take& take) {
  // The runtime for browsers has other kernels than the one that a target stands for.
  if (request.contains("target"))
    throw Error("a browser cannot ask ONNX Runtime's library; use the installed onnx-lsp");
  if (!child_) child_ = std::make_unique<Child>();
  const Asking own{child_->number, time_limit, should_stop};
  const absl::Cleanup restore = [outer = std::exchange(asking, &own)] { asking = outer; };
  absl::Cleanup end_runner = [&] { child_.reset(); };
  try {
    RunPlace place;
    request.contains("plain") ? serve_plain_run(request, take) : serve_probed_run(request, take, place);
  } catch (const RunInterrupted& end) {
    return Interruption{end.has_timed_out, end.what()};
  } catch (const std::bad_alloc&) {
    return Interruption{.cause = "the run ran out of memory"};
  } catch (const std::length_error&) {
    return Interruption{.cause = "the run ran out of memory"};
  }
  std::move(end_runner).Cancel();
  return std::nullopt;
}

}  // namespace onnx_lsp
