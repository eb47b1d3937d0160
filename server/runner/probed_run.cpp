// Makes a run in which each value is looked at, from the loading of the runtime to the results.

#include <absl/strings/match.h>

#include "onnx_lsp/runtime/recorder.h"
#include "runner/runner.h"
#include "runner/session.h"
#include "runner/wire.h"

namespace onnx_lsp {
namespace {

/// Probes round float16 as a GPU does, so a failure that only they bring about may still be the model's.
bool may_come_from_rounding(const Snapshot& snapshot, const RuntimeFailure& failure) {
  return !absl::StrContains(failure.what(), "re-use buffer") &&
         std::ranges::any_of(snapshot.index().values(), [&](const Value& value) {
           return snapshot.facts(value).dtype == TensorProto::FLOAT16;
         });
}

class ProbedRun {
 public:
  ProbedRun(const Json& message, RunPlace& place)
      : place_(place),
        request_(request_from(message.at("request"))),
        folder_(message.at("folder").get<std::string>()),
        snapshot_(source_from(message.at("model"))) {
    if (message.contains("other")) other_.emplace(source_from(message["other"]));
    stages_ = 1 + (other_ ? 1 : 0) + (request_.profiles ? 1 : 0);
  }

  RunResults run(const RunnerProcess::Take& send) {
    results_.runtime = load_runtime(request_);
    results_.values.resize(snapshot_.index().values().size());
    const Feeds feeds = find_feeds(snapshot_, request_, results_);
    // What is known so far still reaches the user if the runtime crashes.
    send({{"results", to_wire(RunResults{.runtime = results_.runtime,
                                         .sizes = results_.sizes,
                                         .made_up = results_.made_up,
                                         .given = results_.given,
                                         .notes = results_.notes})}});
    std::optional<Comparison> comparison;
    if (other_ || !request_.against.empty()) comparison.emplace(snapshot_, request_, folder_, results_);
    if (comparison && !other_) comparison->expect_arrays(request_.against);
    if (other_ && !run_other(*comparison, feeds)) return std::move(results_);

    Recorder recorder(snapshot_, request_, comparison ? &*comparison : nullptr, results_,
                      probes_see_inside());
    try {
      watch(snapshot_, feeds, std::bind_front(&Recorder::see, &recorder));
    } catch (const RuntimeFailure& failure) {
      recorder.fail(failure.what());
    }
    recorder.finish();
    if (comparison) comparison->finish();
    if (request_.profiles && !results_.failure) profile(feeds);
    return std::move(results_);
  }

 private:
  void reach(double share_of_stage) { place_.share = (stage_ + share_of_stage) / stages_; }

  void watch(const Snapshot& snapshot, const Feeds& feeds,
             const std::function<void(const Value&, const TensorView&)>& see) {
    for (const auto& [input, tensor] : feeds) see(*input, TensorView::of(tensor));
    const Index& index = snapshot.index();
    size_t seen = 0;
    std::vector<bool> is_seen(index.values().size());
    const Watch probed = [&](size_t id, const TensorView& tensor) {
      // The model itself may hold a node that poses as a probe.
      if (id >= index.values().size()) return;
      const auto values = index.values();
      const Value& value = values[id];
      see(value, tensor);
      is_seen[id] = true;
      if (value.scope == &index.main())
        reach(std::min(1.0, static_cast<double>(++seen) / static_cast<double>(index.main().nodes.size())));
      if (&snapshot == &snapshot_ && value.producer != nullptr)
        place_.last_node = static_cast<int>(value.producer->id);
    };
    run_watched(snapshot, feeds, probed, [&](size_t position, const TensorView& tensor) {
      const Value* output = index.main().outputs[position];
      if (output != nullptr && output->producer != nullptr && !is_seen[output->id])
        probed(output->id, tensor);
    });
    place_.last_node = no_id;
    ++stage_;
    reach(0);
  }

  /// Runs a model with probes. Whether a failure is the model's is settled by a run without them, which shows
  /// its outputs to `unprobed` if it succeeds.
  void run_watched(const Snapshot& snapshot, const Feeds& feeds, const Watch& probed, const Watch& unprobed) {
    const RunJob job{snapshot, feeds, request_, results_.sizes, folder_};
    const auto failure_as_written = [&]() -> std::optional<RuntimeFailure> {
      try {
        run_for_outputs(job, unprobed);
      } catch (const RuntimeFailure& failure) {
        return failure;
      }
      results_.notes.emplace_back(
          "ONNX Runtime runs the model only without the nodes that look at its values, so some were not "
          "seen");
      return std::nullopt;
    };
    try {
      run_with_probes(job, ProbedShapes::Passed, probed);
    } catch (const RuntimeRefusal&) {
      const auto failure = failure_as_written();
      if (!failure) return;
      // Where the runtime refuses shapes, it gets as far as their node without them, and shows the real ones.
      run_with_probes(job, ProbedShapes::Hidden, probed);
      throw RuntimeFailure(*failure);
    } catch (const RuntimeFailure& failure) {
      if (may_come_from_rounding(snapshot, failure) || failure_as_written()) throw;
    }
  }

  bool run_other(Comparison& comparison, const Feeds& feeds) {
    comparison.expect_model(*other_);
    try {
      watch(*other_, feeds_for(*other_, feeds), std::bind_front(&Comparison::expect, &comparison));
      return true;
    } catch (const RuntimeFailure& failure) {
      const Node* node = node_named_in(other_->index(), failure.what());
      results_.failure.message = fmt::format("ONNX Runtime failed in the other model{}: {}",
                                             node != nullptr ? ", at " + node->label() : "",
                                             reworded(other_->index(), failure.what()));
      return false;
    }
  }

  void profile(const Feeds& feeds) {
    try {
      results_.profile = run_for_profile({snapshot_, feeds, request_, results_.sizes, folder_});
    } catch (const RuntimeFailure& failure) {
      results_.failure.message =
          "ONNX Runtime failed in the run for the profile: " + reworded(snapshot_.index(), failure.what());
    }
  }

  RunPlace& place_;
  const RunRequest request_;
  const fs::path folder_;
  const Snapshot snapshot_;
  std::optional<Snapshot> other_;
  RunResults results_;
  /// The stages are the other model's run, this model's, and the profile.
  int stages_ = 1;
  int stage_ = 0;
};

}  // namespace

void serve_probed_run(Json message, const RunnerProcess::Take& send, RunPlace& place) {
  ProbedRun run(std::exchange(message, {}), place);
  send({{"results", to_wire(run.run(send))}});
}

}  // namespace onnx_lsp
