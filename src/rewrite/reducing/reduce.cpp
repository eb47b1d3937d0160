#include "onnx_lsp/rewrite/reducing/reduce.h"

#include <numeric>
#include <set>

#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/rewrite/passes.h"
#include "onnx_lsp/rewrite/reducing/cutting.h"
#include "onnx_lsp/rewrite/reducing/shrinking.h"
#include "onnx_lsp/rewrite/reducing/symptoms.h"
#include "onnx_lsp/runtime/guilty.h"
#include "onnx_lsp/storage/weight_files.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/transform/anonymize.h"
#include "onnx_lsp/transform/restore.h"

namespace onnx_lsp {
namespace {

/// Shrinking goes on up to this many runs in all, and has a few even if the nodes have taken more.
constexpr int usual_runs = 36;
constexpr int least_shrinking_runs = 6;
constexpr int anonymizing_seeds = 3;
constexpr int most_keeping_runs = 24;
constexpr std::string_view needs_names =
    "the fault goes when the names do, so the model cannot be anonymised with it";

/// Finds the least count from `low` on at which `holds`, given that it does at `high`.
size_t least_count(size_t low, size_t high, absl::FunctionRef<bool(size_t)> holds) {
  while (low < high) {
    const size_t middle = std::midpoint(low, high);
    holds(middle) ? void(high = middle) : void(low = middle + 1);
  }
  return high;
}

/// Sorts nodes by the number of edges between each and the nearest of `from`, with Constant nodes last.
void sort_by_distance(NodeList& nodes, const NodeList& from, const Scope& main) {
  std::vector<std::vector<int>> edges = dependencies(main);
  for (int position = 0; const std::vector<int>& sources : dependencies(main)) {
    for (const int source : sources) edges[source].push_back(position);
    ++position;
  }
  std::vector<size_t> distances(edges.size(), SIZE_MAX);
  std::vector<int> reached;
  for (const Node* each : from) distances[reached.emplace_back(each->position)] = 0;
  for (size_t next = 0; next < reached.size(); ++next) {
    for (const int other : edges[reached[next]]) {
      if (distances[other] == SIZE_MAX) distances[reached.emplace_back(other)] = distances[reached[next]] + 1;
    }
  }
  std::ranges::stable_sort(nodes, {}, [&](const Node* each) {
    return std::pair(is_op(each, "Constant"), distances[each->position]);
  });
}

class Reduction {
 public:
  Reduction(const ReduceRequest& request, const RewriteHost& host,
            const std::function<void(const Reduced&)>& on_smaller)
      : request_(request), host_(host), on_smaller_(on_smaller) {}

  Reduced run(const Snapshot& model) {
    if (model.model().is_fragment) throw Error("only a whole model, with its header, can be reduced");
    require_weights(model.model());
    Model own = restore_fields_from_base(model.model(), best_.notes);
    own.proto().clear_training_info();
    whole_ = snapshot_of(std::move(own), model);
    best_.nodes_before = count_nodes(whole_->index());
    cutter_.emplace(*whole_, request_, host_, best_.runs);
    find_fault();
    if (request_.anonymizes && request_.values == RealValues::IfTheFaultStays) require_fault_without_names();
    open_functions();
    if (!whole_->index().main().nodes.empty()) cut_nodes();
    if (!smallest_ && !shows_in(whole_->index().main().nodes))
      keep(snapshot_of(whole_->model().copy(), *whole_), symptom_);
    shrink_sizes();
    if (request_.anonymizes) hide();
    return std::move(best_);
  }

 private:
  void find_fault() {
    const bool has_inputs = !request_.run.inputs.empty() || !request_.run.inputs_path.empty();
    has_defaults_ =
        request_.values == RealValues::Always || (has_inputs && request_.values != RealValues::Never);
    std::optional<Symptom> found;
    if (request_.find) {
      find_ = request_.find;
      ++best_.runs;
      found = has_defaults_ ? find_(*snapshot_of(cutter_->cut(whole_->index().main().nodes, true), *whole_))
                            : find_(*whole_);
      if (found && has_defaults_) found->node = nullptr;
    }
    const bool is_optimizer_first = request_.run.optimization != Optimization::None;
    for (const bool is_optimizer : {is_optimizer_first, !is_optimizer_first}) {
      if (found || request_.find) break;
      const auto test = [this, is_optimizer](const Snapshot& model, const RunRequest& run) {
        return is_optimizer ? symptom_of_optimizer(model, run, host_) : symptom_of_run(model, run, host_);
      };
      ++best_.runs;
      found = test(*whole_, request_.run);
      // Each input of a cut has its value as its default.
      RunRequest unfed = request_.run.without_inputs();
      unfed.dims.clear();
      unfed.shapes.clear();
      find_ = [test, unfed](const Snapshot& model) { return test(model, unfed); };
    }
    if (!found)
      throw Refusal(request_.find ? "the model does not show the fault"
                                  : "a run finds no fault: the model runs, no node makes a NaN or an "
                                    "infinity, and the optimiser changes no output");
    symptom_ = *found;
  }

  std::optional<Symptom> test(const Snapshot& model) {
    ++best_.runs;
    auto found = find_(model);
    return found && found->kind == symptom_.kind ? found : std::nullopt;
  }

  void keep(std::shared_ptr<const Snapshot> model, const Symptom& symptom) {
    smallest_ = std::move(model);
    best_.model = smallest_->model().copy();
    best_.fault = symptom.message;
    best_.nodes_after = count_nodes(smallest_->index());
    on_smaller_(best_);
  }

  /// A model that cannot be made, or cannot be given inputs, does not show the fault.
  bool shows(absl::FunctionRef<Model()> make) {
    std::shared_ptr<const Snapshot> model;
    std::optional<Symptom> found;
    try {
      found = test(*(model = snapshot_of(make(), *whole_)));
    } catch (const Error&) {
      return false;
    }
    if (found && (!smallest_ || model->index().main().nodes.size() <= smallest_->index().main().nodes.size()))
      keep(model, *found);
    return found.has_value();
  }

  bool shows_in(const NodeList& nodes, std::span<const Node* const> likely = {}) {
    const auto [known, is_new] = tried_.try_emplace({has_defaults_, {nodes.begin(), nodes.end()}});
    if (is_new) known->second = shows([&] { return cutter_->cut(nodes, has_defaults_, likely); });
    return known->second;
  }

  /// A command may look at names. That is found out first, so that the refusal comes before any result.
  void require_fault_without_names() {
    const Model model =
        has_defaults_ ? cutter_->cut(whole_->index().main().nodes, true) : whole_->model().copy();
    TensorNames all;
    for (const Value& each : whole_->index().values()) all.emplace(each.name);
    if (!test(*snapshot_of(anonymize(model, 0, all).model, *whole_))) throw Refusal(std::string(needs_names));
  }

  void open_functions() {
    Model inlined = whole_->model().copy();
    if (inline_functions(inlined.proto()) == 0) return;
    std::shared_ptr<const Snapshot> model = snapshot_of(std::move(inlined), *whole_);
    Cutter cutter(*model, request_, host_, best_.runs);
    const auto all = snapshot_of(cutter.cut(model->index().main().nodes, has_defaults_), *whole_);
    ++best_.runs;
    const auto found = find_(*all);
    // A runtime blames a call, or words a failure in a function in its own way, so only a command's must
    // match.
    if (!found || (request_.values == RealValues::IfTheFaultStays && found->kind != symptom_.kind)) return;
    symptom_ = {found->kind, found->message};
    cutter_.emplace(*(whole_ = std::move(model)), request_, host_, best_.runs);
  }

  /// Gives a node that the fault needs, and leaves in `others` the nodes with which it is known to show.
  const Node* find_last_node(NodeList& others) {
    const Scope& main = whole_->index().main();
    const Node* blamed = symptom_.node != nullptr ? ancestor_in(main, symptom_.node) : nullptr;
    if (blamed != nullptr) {
      absl::flat_hash_set<const Node*> upstream;
      walk_upstream(reads(*blamed),
                    [&](const Value& value) { return upstream.insert(value.producer).second; });
      std::ranges::copy_if(main.nodes, std::back_inserter(others),
                           [&](const Node* each) { return upstream.contains(each); });
      sort_by_distance(others, {blamed}, main);
      NodeList all = others;
      all.push_back(blamed);
      if (shows_in({blamed}, others) || shows_in(all)) return blamed;
    }
    const auto start = [&](size_t count) {
      return NodeList(main.nodes.begin(), main.nodes.begin() + static_cast<std::ptrdiff_t>(count));
    };
    others = start(least_count(1, main.nodes.size(), [&](size_t count) { return shows_in(start(count)); }));
    const Node* last = others.back();
    others.pop_back();
    return last;
  }

  /// Each round finds one more node that is needed, by trying ever more of those that are nearest.
  void cut_nodes() {
    NodeList others;
    NodeList needed{find_last_node(others)};
    const auto shows_with = [&](size_t count) {
      NodeList nodes = needed;
      nodes.insert(nodes.end(), others.begin(), others.begin() + static_cast<std::ptrdiff_t>(count));
      return shows_in(nodes, others);
    };
    sort_by_distance(others, needed, whole_->index().main());
    if (request_.values == RealValues::IfTheFaultStays) {
      const auto shows_so = [&](bool has_defaults, size_t count) {
        return has_defaults_ = has_defaults, shows_with(count);
      };
      if (!shows_so(true, 0) && !shows_so(false, 0)) has_defaults_ = shows_so(true, others.size());
    }
    while (!others.empty()) {
      size_t low = 0;
      size_t high = 0;
      for (; high < others.size() && !shows_with(high); high = std::max<size_t>(1, 2 * high)) low = high + 1;
      others.resize(least_count(low, std::min(high, others.size()), shows_with));
      if (others.empty()) break;
      needed.push_back(others.back());
      others.pop_back();
      sort_by_distance(others, needed, whole_->index().main());
    }
  }

  /// Gives the outputs of a model whose inputs all have defaults, if it runs.
  std::optional<Tensors> outputs_of(const Model& model) {
    const ScratchFolder folder;
    const StagedModel staged(model, Placing::AsTheyAre, host_.progress.should_stop);
    const PlainRun run{.model = staged.path(),
                       .inputs = {(folder.path() / "none").string()},
                       .folder = folder.path().string()};
    write_tensors(run.inputs.front(), {});
    ++best_.runs;
    const PlainResults results = host_.run_plain(run);
    if (results.outcomes.empty() || !results.outcomes.front().failure.empty()) return std::nullopt;
    return read_tensors(results.outcomes.front().outputs);
  }

  void shrink_sizes() {
    const int most_runs = std::max(usual_runs, best_.runs + least_shrinking_runs);
    if (!smallest_->inference().symbols.empty() && !required_inputs(smallest_->index()).empty())
      shows([&] { return at_least_sizes(*smallest_); });
    const std::shared_ptr<const Snapshot> model = smallest_;
    const bool can_run = request_.values != RealValues::Never && required_inputs(model->index()).empty();
    const auto outputs = can_run ? outputs_of(model->model()) : std::nullopt;
    const auto shows_cropped = [&](Model smaller) {
      // A command's exit code does not tell its fault from one that cropping has brought in.
      if (outputs && request_.values == RealValues::IfTheFaultStays && !outputs_of(smaller)) return false;
      return shows([&] { return std::move(smaller); });
    };
    shrink(*model, find_spot(outputs.value_or(Tensors())), shows_cropped,
           [&] { return best_.runs + 1 < most_runs; });
  }

  /// The tensors that the fault needs as they are stay, and the fewest bytes are sought for that.
  void hide() {
    Anonymized hidden;
    const auto shows_hidden = [&](std::uint64_t seed, const TensorNames& kept) {
      hidden = anonymize(smallest_->model(), request_.run.seed + seed, kept);
      const auto found = test(*snapshot_of(hidden.model.copy(), *whole_));
      if (found) best_.fault = found->message;
      return found.has_value();
    };
    bool is_shown = false;
    for (int seed = 0; seed < anonymizing_seeds && !is_shown && (seed == 0 || !hidden.replaced.empty());
         ++seed)
      is_shown = shows_hidden(seed, {});
    if (!is_shown) {
      const std::vector<std::string> tensors = hidden.replaced;
      TensorNames kept;
      const auto shows_keeping = [&](const std::vector<bool>& is_kept) {
        kept.clear();
        for (size_t at = 0; at < tensors.size(); ++at) {
          if (is_kept[at]) kept.insert(tensors[at]);
        }
        return shows_hidden(0, kept);
      };
      if (!shows_keeping(std::vector<bool>(tensors.size(), true)) ||
          !shows_keeping(
              find_guilty(std::vector<std::uint64_t>(tensors.size(), 1), shows_keeping, most_keeping_runs)))
        throw Refusal(std::string(needs_names));
      for (const std::string& each : tensors) {
        if (!kept.contains(each)) continue;
        best_.kept.push_back(hidden.names.contains(each) ? hidden.names.at(each) : "");
        best_.notes.push_back(fmt::format("the fault needs the real elements of {}, which is now {}",
                                          quote(each), quote(best_.kept.back())));
      }
    }
    best_.model = std::move(hidden.model);
    std::ranges::move(hidden.notes, std::back_inserter(best_.notes));
  }

  const ReduceRequest& request_;
  const RewriteHost& host_;
  const std::function<void(const Reduced&)>& on_smaller_;
  std::shared_ptr<const Snapshot> whole_;
  std::optional<Cutter> cutter_;
  FindSymptom find_;
  Symptom symptom_;
  bool has_defaults_ = false;
  /// Whether each cut that has been tried shows the fault.
  std::map<std::pair<bool, std::set<const Node*>>, bool> tried_;
  std::shared_ptr<const Snapshot> smallest_;
  Reduced best_;
};

}  // namespace

Reduced reduce(const Snapshot& model, const ReduceRequest& request, const RewriteHost& host,
               const std::function<void(const Reduced&)>& on_smaller) {
  return Reduction(request, host, on_smaller).run(model);
}

}  // namespace onnx_lsp
