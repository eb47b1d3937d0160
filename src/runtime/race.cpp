#include "onnx_lsp/runtime/race.h"

namespace onnx_lsp {
namespace {

constexpr int race_turns = 4;
/// A turn has as many timed runs as take about this long, within bounds.
constexpr double seconds_of_a_turn = 0.3;
constexpr double least_runs_of_a_turn = 2;
constexpr double most_runs_of_a_turn = 25;
/// The first runs of a session plan its memory, and are not timed.
constexpr size_t warming_runs = 2;

class Racer {
 public:
  Racer(const Snapshot& model, Feeds feeds, const ShouldStop& should_stop)
      : staged_(model.model(), Placing::AsTheyAre, should_stop) {
    write_tensors(inputs(), named_tensors(std::move(feeds)));
  }

  /// Returns false if a run was not timed.
  bool take_turn(size_t runs, const RunPlain& run_plain) {
    const ScratchFolder outputs;
    const PlainResults results = run_plain({.model = staged_.path(),
                                            .optimization = Optimization::All,
                                            .inputs = std::vector(warming_runs + runs, inputs()),
                                            .folder = outputs.path().string()});
    for (const PlainOutcome& each : results.outcomes | std::views::drop(warming_runs))
      seconds.push_back(each.seconds);
    std::ranges::sort(seconds);
    return results.outcomes.size() == warming_runs + runs && seconds.front() > 0;
  }

  [[nodiscard]] RunTimes times() const {
    return {seconds[seconds.size() / 2], seconds[seconds.size() / 4], seconds[seconds.size() * 3 / 4]};
  }

  /// The times so far, from the least.
  std::vector<double> seconds;

 private:
  [[nodiscard]] std::string inputs() const { return (folder_.path() / "inputs").string(); }

  const StagedModel staged_;
  const ScratchFolder folder_;
};

}  // namespace

Race race(const Snapshot& own, const Snapshot& other, const RunRequest& request, const RunPlain& run_plain,
          const ShouldStop& should_stop) {
  RunResults ignored;
  Feeds feeds = find_feeds(own, request, ignored);
  Racer theirs(other, feeds_for(other, feeds), should_stop);
  Racer ours(own, std::move(feeds), should_stop);
  double runs = least_runs_of_a_turn;
  for (int turn = 0; turn < race_turns; ++turn) {
    for (Racer* each : turn % 2 == 0 ? std::array{&ours, &theirs} : std::array{&theirs, &ours}) {
      if (!each->take_turn(static_cast<size_t>(runs), run_plain)) return {};
    }
    runs = std::clamp(seconds_of_a_turn / std::max(ours.times().median, theirs.times().median),
                      least_runs_of_a_turn, most_runs_of_a_turn);
  }
  return {ours.seconds.size(), ours.times(), theirs.times()};
}

}  // namespace onnx_lsp
