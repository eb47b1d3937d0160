#include "onnx_lsp/rewrite/in_turn.h"

#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

TensorProto with_axes_in_order(const TensorProto& tensor, const Integers& permutation) {
  Integers strides(tensor.dims_size(), bit_width(tensor.data_type()) / CHAR_BIT);
  const std::int64_t width = strides.back();
  for (int axis = tensor.dims_size() - 1; axis > 0; --axis)
    strides[axis - 1] = strides[axis] * tensor.dims(axis);
  if (width == 0) throw Error("the axes of {} cannot be put in another order here", quote(tensor.name()));
  TensorProto moved;
  moved.set_data_type(tensor.data_type());
  for (const std::int64_t axis : permutation) moved.add_dims(tensor.dims(static_cast<int>(axis)));
  for (std::int64_t at = 0, count = element_count(tensor).value_or(0); at < count; ++at) {
    std::int64_t offset = 0;
    for (std::int64_t axis = moved.dims_size() - 1, rest = at; axis >= 0; --axis) {
      offset += rest % moved.dims(static_cast<int>(axis)) * strides[permutation[axis]];
      rest /= moved.dims(static_cast<int>(axis));
    }
    moved.mutable_raw_data()->append(tensor.raw_data(), offset, width);
  }
  return moved;
}

class Turns {
 public:
  Turns(std::vector<Turn> turns, std::vector<std::string> outputs, const RewriteHost& host)
      : turns_(std::move(turns)), outputs_(std::move(outputs)), host_(host) {}

  PlainResults run(const PlainRun& asked) {
    while (staged_.size() < turns_.size())
      staged_.emplace_back(turns_[staged_.size()].model, Placing::AsTheyAre, host_.progress.should_stop);
    std::vector<Pool> pools(asked.inputs.size());
    for (size_t set = 0; set < pools.size(); ++set) {
      for (TensorProto& each : read_tensors(asked.inputs[set]))
        pools[set][each.name()].push_back(std::move(each));
    }
    PlainResults all{.outcomes = std::vector<PlainOutcome>(pools.size())};
    for (size_t at = 0; at < turns_.size() && all.load_failure.empty() && all.limit.empty(); ++at)
      take_turn(at, asked.optimization, pools, all);
    if (!all.load_failure.empty() || !all.limit.empty()) all.outcomes.clear();
    for (size_t set = 0; set < all.outcomes.size(); ++set) {
      Tensors tensors;
      for (const std::string& name : outputs_) {
        for (const TensorProto& each : pools[set][name]) tensors.emplace_back(each).set_name(name);
      }
      all.outcomes[set].outputs = (fs::path(asked.folder) / fmt::format("in_turn{}", ++files_)).string();
      write_tensors(all.outcomes[set].outputs, tensors);
    }
    return all;
  }

 private:
  /// The tensors of each value so far. One that is no tensor has several.
  using Pool = absl::flat_hash_map<std::string, Tensors>;

  static Tensors inputs_of(const Turn& turn, const Pool& pool) {
    Tensors tensors;
    for (const Turn::Feed& feed : turn.feeds) {
      // An input that has a default may be left out.
      const auto found = pool.find(feed.source);
      if (found == pool.end()) continue;
      if (found->second.size() != 1 || !found->second.front().doc_string().empty())
        throw Error("{} is no tensor, so it cannot be passed from one run to the next", quote(feed.source));
      TensorProto tensor = found->second.front();
      if (feed.dtype != 0) tensor = converted(tensor, feed.dtype);
      if (!feed.permutation.empty()) tensor = with_axes_in_order(tensor, feed.permutation);
      tensors.emplace_back(std::move(tensor)).set_name(feed.input);
    }
    return tensors;
  }

  void take_turn(size_t at, Optimization optimization, std::vector<Pool>& pools, PlainResults& all) {
    const ScratchFolder folder;
    PlainRun run{.model = staged_[at].path(), .optimization = optimization, .folder = folder.path().string()};
    std::vector<size_t> sets;
    for (size_t set = 0; set < pools.size(); ++set) {
      if (!all.outcomes[set].failure.empty()) continue;
      sets.push_back(set);
      write_tensors(run.inputs.emplace_back((folder.path() / std::to_string(set)).string()),
                    inputs_of(turns_[at], pools[set]));
    }
    const PlainResults results = host_.run_plain(run);
    all.runtime = results.runtime;
    all.load_failure = results.load_failure;
    all.limit = results.limit;
    for (size_t done = 0; done < results.outcomes.size(); ++done) {
      const PlainOutcome& outcome = results.outcomes[done];
      all.outcomes[sets[done]].failure = outcome.failure;
      Pool made;
      for (TensorProto& each : outcome.failure.empty() ? read_tensors(outcome.outputs) : Tensors())
        made[turns_[at].results[each.name()]].push_back(std::move(each));
      for (auto& [name, tensors] : made) pools[sets[done]][name] = std::move(tensors);
    }
  }

  std::vector<Turn> turns_;
  const std::vector<std::string> outputs_;
  const RewriteHost& host_;
  std::deque<StagedModel> staged_;
  int files_ = 0;
};

}  // namespace

RunPlain in_turn(std::vector<Turn> turns, std::vector<std::string> outputs, const RewriteHost& host) {
  return std::bind_front(&Turns::run, std::make_shared<Turns>(std::move(turns), std::move(outputs), host));
}

}  // namespace onnx_lsp
