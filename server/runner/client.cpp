// Starts the runner, and watches over it.

#include <chrono>

#include "onnx_lsp/model/names.h"
#include "onnx_lsp/runtime/arrays.h"
#include "onnx_lsp/support/spelling.h"
#include "runner/process.h"
#include "runner/runner.h"
#include "runner/wire.h"

namespace onnx_lsp {
namespace {

using Clock = std::chrono::steady_clock;

Json request_message(const Snapshot& snapshot, const RunRequest& request, const ScratchFolder& folder,
                     const Model* given) {
  require_syntax(snapshot.source());
  Json message{{"request", to_wire(request)},
               {"model", to_wire(snapshot.model())},
               {"folder", folder.path().string()}};
  if (given != nullptr) message["other"] = to_wire(*given);
  if (request.against.empty()) return message;
  try {
    if (holds_arrays(request.against)) return message;
    const Source other = read_source(request.against);
    require_syntax(other);
    message["other"] = to_wire(other.model);
  } catch (const Error& error) {
    throw Error("cannot compare with {}: {}", quote(request.against), error.what());
  }
  return message;
}

class PendingRun {
 public:
  PendingRun(const Snapshot& snapshot, const RunRequest& request, const Progress& progress)
      : snapshot_(snapshot), request_(request), progress_(progress) {}

  RunResults run(const Model* other) {
    process_.send(request_message(snapshot_, request_, folder_, other));
    const auto started = Clock::now();
    while (!has_answered_) {
      if (progress_.should_stop && progress_.should_stop()) throw Cancelled();
      if (request_.time_limit > 0 &&
          std::chrono::duration<double>(Clock::now() - started).count() > request_.time_limit)
        return failed(
            fmt::format("the run was stopped at its limit of {:g} seconds, which --time-limit or the setting "
                        "onnx.runtime.timeLimit raises",
                        request_.time_limit));
      if (!process_.exchange(std::bind_front(&PendingRun::take, this)))
        return failed(process_.cause_of_end());
    }
    return std::move(results_);
  }

 private:
  void take(const Json& message) {
    if (has_answered_) return;
    if (message.contains("share")) {
      last_node_ = message.at("node");
      if (progress_.report) progress_.report(message.at("share"));
    }
    if (message.contains("partial")) results_ = results_from(message.at("partial"));
    if (message.contains("results")) results_ = results_from(message.at("results"));
    if (message.contains("failure")) results_ = failed(message.at("failure"));
    has_answered_ = message.contains("results") || message.contains("failure");
  }

  RunResults failed(const std::string& cause) {
    const Index& index = snapshot_.index();
    results_.values.resize(index.values().size());
    results_.failure.message = cause;
    if (last_node_ == no_id) return std::move(results_);
    // A node in a subgraph stands for the loop or the branch that was running.
    const auto nodes = index.nodes();
    const Node& last = nodes[last_node_];
    const Node& place = last.scope->owner != nullptr ? *last.scope->owner : last;
    results_.failure.node = static_cast<int>(place.id);
    results_.failure.message +=
        fmt::format(". It was last seen {} this {}", &place == &last ? "just past" : "inside",
                    printable(operator_name(*place.proto)));
    return std::move(results_);
  }

  const Snapshot& snapshot_;
  const RunRequest& request_;
  const Progress& progress_;
  /// The folder is declared before the process, so that it is removed after the process has been killed.
  const ScratchFolder folder_;
  RunnerProcess process_;
  int last_node_ = no_id;
  bool has_answered_ = false;
  RunResults results_;
};

}  // namespace

RunResults run_model(const Snapshot& snapshot, const RunRequest& request, const Progress& progress,
                     const Model* other) {
  return PendingRun(snapshot, request, progress).run(other);
}

}  // namespace onnx_lsp
