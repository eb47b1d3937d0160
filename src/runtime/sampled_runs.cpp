#include "onnx_lsp/runtime/sampled_runs.h"

#include "onnx_lsp/runtime/agreement.h"
#include "onnx_lsp/runtime/comparison.h"
#include "onnx_lsp/runtime/inputs/samples.h"

namespace onnx_lsp {
namespace {

/// The samples are run in rounds whose files take about this much of the disk. Each round loads the models.
constexpr std::uint64_t bytes_of_a_round = 512 << 20;
constexpr size_t samples_of_first_round = 8;

bool has_non_finite(const Tensors& tensors) {
  return std::ranges::any_of(tensors, [](const TensorProto& each) {
    return is_float(each.data_type()) && !observe(TensorView::of(each)).is_finite();
  });
}

class Sampling {
 public:
  Sampling(const SampledModel& own, const SampledModel* other, RunRequest request, const RunPlain& run_plain)
      : own_(own),
        other_(other),
        request_(std::move(request)),
        run_plain_(run_plain),
        names_(sample_names(own.snapshot, request_)),
        agreement_(other != nullptr ? other->snapshot : own.snapshot) {
    if (other == nullptr) return;
    const std::vector<const Value*> partners = pair_values(own.snapshot, other->snapshot);
    for (const Value* output : own.snapshot.index().main().outputs) {
      if (output != nullptr && partners[output->id] != nullptr)
        outputs_.emplace_back(output, partners[output->id]);
    }
  }

  SampledRuns run(const Progress& progress) {
    found_ = {.count = names_.size()};
    for (size_t size = samples_of_first_round; found_.done < found_.count && !has_failed_;) {
      size = std::max<std::uint64_t>(
          1, bytes_of_a_round / run_round(std::min(size, found_.count - found_.done)));
      if (progress.report)
        progress.report(static_cast<double>(found_.done) / static_cast<double>(found_.count));
    }
    found_.shown_name = names_[found_.shown];
    found_.outputs = agreement_.outputs();
    return std::move(found_);
  }

 private:
  /// Runs the next samples, and gives the most bytes that the files of one took.
  std::uint64_t run_round(size_t size) {
    const ScratchFolder folder;
    PlainRun ours{.model = own_.staged.path(), .folder = folder.path().string()};
    PlainRun theirs{.model = other_ != nullptr ? other_->staged.path() : "", .folder = ours.folder};
    for (size_t at = 0; at < size; ++at) {
      request_.sample = found_.done + at;
      RunResults ignored;
      Feeds feeds = find_feeds(own_.snapshot, request_, ignored);
      if (other_ != nullptr)
        write_tensors(theirs.inputs.emplace_back((folder.path() / fmt::format("theirs{}", at)).string()),
                      named_tensors(feeds_for(other_->snapshot, feeds)));
      write_tensors(ours.inputs.emplace_back((folder.path() / fmt::format("ours{}", at)).string()),
                    named_tensors(std::move(feeds)));
    }
    const PlainResults found = run_plain_(ours);
    const PlainResults expected = other_ != nullptr ? run_plain_(theirs) : found;
    std::uint64_t bytes = 1;
    for (size_t at = 0; at < size; ++at, ++found_.done) {
      const auto has_run = [&](const PlainResults& each) {
        return at < each.outcomes.size() && each.outcomes[at].failure.empty();
      };
      if (!has_run(found) || !has_run(expected)) {
        show(found_.done, true);
        has_failed_ = true;
        break;
      }
      const std::string& outputs = found.outcomes[at].outputs;
      bytes = std::max<std::uint64_t>(bytes, 2 * (stamp_of(ours.inputs[at]).size + stamp_of(outputs).size));
      if (!found_.is_shown_faulty && has_non_finite(read_tensors(outputs))) show(found_.done, true);
      if (other_ != nullptr) compare(outputs, expected.outcomes[at].outputs);
    }
    return bytes;
  }

  void show(size_t sample, bool is_faulty) {
    found_.shown = sample;
    found_.is_shown_faulty = is_faulty;
  }

  /// Gives the outputs of this model the names, the order and the floats of their partners.
  void align(const std::string& file) const {
    const Tensors tensors = read_tensors(file);
    Tensors aligned;
    for (const Value* wanted : other_->snapshot.index().main().outputs) {
      const auto pair = std::ranges::find(outputs_, wanted, &OutputPair::second);
      for (const TensorProto& each : tensors) {
        if (pair == outputs_.end() || each.name() != pair->first->name) continue;
        const int dtype = other_->snapshot.facts(*wanted).dtype;
        aligned.push_back(is_float(dtype) && is_float(each.data_type()) ? converted(each, dtype) : each);
        aligned.back().set_name(std::string(wanted->name));
      }
    }
    write_tensors(file, aligned);
  }

  void compare(const std::string& outputs, const std::string& expected) {
    align(outputs);
    std::vector<OutputGap> gaps = compare_outputs(outputs, expected, request_);
    bool differs = false;
    for (OutputGap& gap : gaps) {
      gap.is_compared &= std::ranges::any_of(
          outputs_, [&](const OutputPair& each) { return each.second->name == gap.name; });
      if (!gap.is_compared) continue;
      differs |= gap.has_outlier || gap.unequal_share > 0 || !gap.mismatch.empty();
      if (gap_error(gap) > worst_error_ && !found_.is_shown_faulty) show(found_.done, false);
      worst_error_ = std::max(worst_error_, gap_error(gap));
    }
    found_.differing += differs ? 1 : 0;
    agreement_.add(names_[found_.done], gaps);
  }

  /// An output of this model, and its partner in the other.
  using OutputPair = std::pair<const Value*, const Value*>;

  const SampledModel& own_;
  const SampledModel* const other_;
  RunRequest request_;
  const RunPlain& run_plain_;
  const std::vector<std::string> names_;
  std::vector<OutputPair> outputs_;
  Agreement agreement_;
  double worst_error_ = 0;
  bool has_failed_ = false;
  SampledRuns found_;
};

}  // namespace

SampledRuns run_samples(const SampledModel& own, const SampledModel* other, const RunRequest& request,
                        const RunPlain& run_plain, const Progress& progress) {
  return Sampling(own, other, request, run_plain).run(progress);
}

}  // namespace onnx_lsp
