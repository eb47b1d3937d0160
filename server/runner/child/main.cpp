// The runner's own process.

#include "runner/runner.h"

#include <absl/strings/match.h>

#include <chrono>
#include <condition_variable>
#include <future>
#include <thread>

#include "onnx_lsp/runtime/recorder.h"
#include "onnx_lsp/support/platform.h"
#include "runner/child/session.h"
#include "runner/plain.h"
#include "runner/wire.h"

namespace onnx_lsp {
namespace {

using namespace std::chrono_literals;

/// The runner says where it is this often.
constexpr auto report_period = 50ms;

void send(const Json& message) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  write_standard_output(packed(message));
}

/// Waits for the next request. The process that asks keeps our input open for as long as it lives, however it
/// ends. So at the end of the input this ends the process, and removes the scratch folder of the last
/// request.
Json next_request(const fs::path& folder) {
  std::string bytes;
  std::vector<char> piece(size_t{1} << 16);
  while (const size_t size = read_standard_input(piece)) {
    if (auto request = take_message(bytes.append(piece.data(), size))) return std::move(*request);
  }
  remove_tree(folder);
  exit_process(1);
}

/// Gives the runtime's version, and its reason if it refuses to load the request's model.
Json answer_as_target(const Json& request) {
  const RunRequest settings = request_from(request.at("target"));
  Json answer{{"version", load_runtime(settings)}};
  if (!request.contains("load")) return answer;
  if (const auto refusal = refusal_to_load(request["load"], settings, request.at("off_the_cpu")))
    answer["refusal"] = *refusal;
  return answer;
}

/// Probes round float16 as a GPU does, so a failure that only they bring about may still be the model's.
bool may_come_from_rounding(const Snapshot& snapshot, const RuntimeFailure& failure) {
  return !absl::StrContains(failure.what(), "re-use buffer") &&
         std::ranges::any_of(snapshot.index().values(), [&](const Value& value) {
           return snapshot.facts(value).dtype == TensorProto::FLOAT16;
         });
}

/// One run with probes, from the loading of the library to the results.
class ProbedRun {
 public:
  explicit ProbedRun(const Json& message)
      : request_(request_from(message.at("request"))),
        folder_(message.at("folder").get<std::string>()),
        snapshot_(source_from(message.at("model"))) {
    if (message.contains("other")) other_.emplace(source_from(message["other"]));
    stages_ = 1 + (other_ ? 1 : 0) + (request_.profiles ? 1 : 0);
  }

  RunResults run() {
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

    Recorder recorder(snapshot_, request_, comparison ? &*comparison : nullptr, results_);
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

  /// Tells the parent the share of the work that is done, and the last node that ended.
  void report() const { send({{"share", (stage_ + share_) / stages_}, {"node", last_node_.load()}}); }

 private:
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
        share_ = std::min(1.0, static_cast<double>(++seen) / static_cast<double>(index.main().nodes.size()));
      if (&snapshot == &snapshot_ && value.producer != nullptr)
        last_node_ = static_cast<int>(value.producer->id);
    };
    run_watched(snapshot, feeds, probed, [&](size_t position, const TensorView& tensor) {
      const Value* output = index.main().outputs[position];
      if (output != nullptr && output->producer != nullptr && !is_seen[output->id])
        probed(output->id, tensor);
    });
    share_ = 0;
    last_node_ = no_id;
    ++stage_;
  }

  /// Runs a model with probes. Whether a failure is the model's is settled by a run without them, which shows
  /// its outputs to `unprobed` if it succeeds.
  void run_watched(const Snapshot& snapshot, const Feeds& feeds, const Watch& probed, const Watch& unprobed) {
    const auto run_probed = [&](ProbedShapes shapes) {
      run_with_probes(make_runnable(snapshot, true, folder_), shapes, feeds, request_, probed);
    };
    const auto failure_as_written = [&]() -> std::optional<RuntimeFailure> {
      try {
        run_for_outputs(make_runnable(snapshot, false, folder_), feeds, request_, unprobed);
      } catch (const RuntimeFailure& failure) {
        return failure;
      }
      results_.notes.emplace_back(
          "ONNX Runtime runs the model only without the nodes that look at its values, so some were not "
          "seen");
      return std::nullopt;
    };
    try {
      run_probed(ProbedShapes::Passed);
    } catch (const RuntimeRefusal&) {
      const auto failure = failure_as_written();
      if (!failure) return;
      // Where the runtime refuses shapes, it gets as far as their node without them, and shows the real ones.
      run_probed(ProbedShapes::Hidden);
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
      results_.profile = run_for_profile(make_runnable(snapshot_, false, folder_), snapshot_.index(), feeds,
                                         request_, folder_);
    } catch (const RuntimeFailure& failure) {
      results_.failure.message =
          "ONNX Runtime failed in the run for the profile: " + reworded(snapshot_.index(), failure.what());
    }
  }

  const RunRequest request_;
  const fs::path folder_;
  const Snapshot snapshot_;
  std::optional<Snapshot> other_;
  RunResults results_;
  /// The stages are the other model's run, this model's, and the profile.
  int stages_ = 1;
  std::atomic<int> stage_ = 0;
  std::atomic<double> share_ = 0;
  std::atomic<int> last_node_ = no_id;
};

void serve_request(Json request) {
  if (request.contains("target")) return send(answer_as_target(request));
  if (request.contains("plain")) return serve_plain_run(request, send);
  ProbedRun run(std::exchange(request, {}));
  const std::jthread reporter([&](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    while (!std::condition_variable_any().wait_for(lock, stop, report_period,
                                                   [&] { return stop.stop_requested(); }))
      run.report();
  });
  send({{"results", to_wire(run.run())}});
}

}  // namespace

int serve_runs() {
  volunteer_for_memory();
  reserve_standard_output();
  for (Json request = next_request({});;) {
    auto next = std::async(std::launch::async, next_request, fs::path(request.value("folder", "")));
    try {
      serve_request(std::move(request));
    } catch (const std::bad_alloc&) {
      send({{"failure", "the runner ran out of memory"}});
    } catch (const Error& error) {
      send({{"error", error.what()}, {"remedy", error.remedy}});
    } catch (const std::exception& error) {
      send({{"error", error.what()}});
    }
    send({{"done", true}});
    return_free_memory();
    request = next.get();
  }
}

}  // namespace onnx_lsp
