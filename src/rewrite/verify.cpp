#include "onnx_lsp/rewrite/verify.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <numeric>
#include <set>

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/rewrite/precision/interface.h"
#include "onnx_lsp/rewrite/precision/rounding.h"
#include "onnx_lsp/runtime/agreement.h"
#include "onnx_lsp/runtime/probes.h"
#include "onnx_lsp/runtime/samples.h"
#include "onnx_lsp/shapes/endless_shapes.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// The relative error that an output may have, in float32 and where the model has narrower floats.
constexpr double float_error = 1e-4;
constexpr double half_error = 1e-2;
/// A conversion to bfloat16 or from it may have more, since that has three bits fewer than float16.
constexpr double bfloat16_error = 5e-2;
/// docs/quantizing.md says what these errors mean for a task.
constexpr double int8_error = 0.1;
constexpr double int4_error = 0.25;
/// Rounding in each of many nodes moves an output by up to this many times what rounding the inputs does.
constexpr double noise_growth = 32;
/// With the optimiser, a result may be this many times as far off as the original is with it.
constexpr double optimizer_growth = 4;
constexpr size_t most_outputs_named = 4;

bool has_narrow_floats(const Snapshot& model) {
  return std::ranges::any_of(model.index().values(), [&](const Value& each) {
    const int dtype = model.facts(each).innermost().dtype;
    return each.producer != nullptr && is_float(dtype) && bit_width(dtype) < bit_width(TensorProto::FLOAT);
  });
}

bool computes_in_bfloat16(const Snapshot& model) {
  return std::ranges::any_of(model.index().values(), [&](const Value& each) {
    return model.facts(each).innermost().dtype == TensorProto::BFLOAT16;
  });
}

/// Gives about the share of itself by which a number moves in the rounding that a rewrite adds or removes.
double rounding_of(const RewriteRequest& request, const Snapshot& original) {
  switch (request.float_dtype) {
    case TensorProto::FLOAT16: return 0x1p-12;
    case TensorProto::BFLOAT16: return 0x1p-9;
    // An input of 16 bits moves by a whole last place, or not at all.
    case TensorProto::FLOAT: return computes_in_bfloat16(original) ? 0x1p-7 : 0x1p-10;
    default: return 0x1p-23;
  }
}

/// Whether the runtime refuses a model only because its opset or IR version is newer than the runtime.
bool is_too_new(const std::string& failure) {
  return absl::StrContains(failure, "official released onnx opset") ||
         absl::StrContains(failure, "Unsupported model IR version");
}

std::string names_text(const std::set<std::string>& names) {
  std::vector<std::string> quoted;
  for (const std::string& each : names | std::views::take(most_outputs_named)) quoted.push_back(quote(each));
  return absl::StrJoin(quoted, ", ") +
         (names.size() > quoted.size() ? fmt::format(" and {} more", names.size() - quoted.size()) : "");
}

/// `samples` is the number that the user has given.
std::string inputs_text(const TrialList& trials, size_t samples) {
  const Trial& first = trials.front();
  if (samples > 0)
    return fmt::format("on {}your {}{}", trials.size() < samples ? fmt::format("{} of ", trials.size()) : "",
                       samples == 1 ? "sample" : count_of(samples, "sample"),
                       first.has_made_up ? ", with the other inputs made up" : "");
  if (first.has_given) return first.has_made_up ? "on your inputs, with the rest made up" : "on your inputs";
  if (!first.has_made_up) return "with no inputs";
  std::vector<std::string> sizes;
  for (const Trial& each : trials) {
    if (!each.sizes.empty() && std::ranges::count(sizes, each.sizes) == 0) sizes.push_back(each.sizes);
  }
  return fmt::format("on {} of made-up inputs{}{}", count_of(trials.size(), "set"),
                     sizes.empty() ? "" : ", at ", fmt::join(sizes, " and at "));
}

/// A search makes hundreds of runs, whose outputs would fill the disk.
void remove_outputs(const PlainResults& results) {
  for (const PlainOutcome& each : results.outcomes) remove_file(each.outputs);
}

/// Gives a paragraph for each of the outputs that are furthest off.
std::string agreement_lines(std::vector<OutputAgreement> outputs) {
  std::ranges::stable_sort(outputs, std::greater(), error_of);
  std::string text;
  for (const OutputAgreement& each : outputs | std::views::take(most_outputs_named))
    text += "T" + absl::StrReplaceAll(agreement_text(each).substr(1), {{". It is worst", ".\nIt is worst"}}) +
            ".\n";
  return text;
}

}  // namespace

/// How the outputs that were compared agree over some sets of inputs.
struct Verifier::Pooled {
  std::vector<OutputAgreement> all;
  std::vector<OutputAgreement> held_out;
  double largest_difference = 0;
  size_t worst_trial = 0;

  [[nodiscard]] double error() const { return std::max(worst_error(all), worst_error(held_out)); }
};

/// What the check of one result has found so far.
struct Verifier::Tally {
  const Snapshot& result;
  /// The relative error that floats may have, and the share of integers that may differ.
  double allowed_error = 0;
  double allowed_share = 0;
  Check check;
  std::string obstacle;
  std::set<Mode> modes;
  /// What the rounded run does, and an operator of the result that the runtime has no bfloat16 kernel for.
  std::string_view rounding;
  std::string missing_kernel;
  std::set<std::string> compared;
  std::set<size_t> compared_trials;
  /// The outputs that were not compared on some inputs, since rounding alone moves the original's too far.
  std::set<std::string> unsteady;
  /// The sizes at which the result ran, and which the original does not take.
  std::string new_sizes;
  bool has_optimizer_fault = false;
  double unequal_share = 0;
  /// The largest error on the sets that were held out, if errors are pooled.
  double held_out_error = 0;

  [[nodiscard]] bool allows(const OutputGap& gap) const {
    return gap.mismatch.empty() && gap.relative_error <= allowed_error && gap.unequal_share <= allowed_share;
  }

  void refuse(Mode mode, const std::string& what, const std::string& failure = "") {
    const std::string reason =
        fmt::format("{}, {}{}{}",
                    mode == Mode::Default   ? "in a default session"
                    : mode == Mode::Rounded ? rounding
                                            : "with the optimiser off",
                    what, failure.empty() ? "" : ": ", reworded(result.index(), failure));
    const Node* node = node_blamed_by(result.index(), failure);
    check.fault = node != nullptr ? Refusal(*node, reason) : Refusal(reason);
  }
};

Verification not_verified(std::string_view reason) {
  return {.text = fmt::format("Not verified: {}.\n", reason)};
}

Verifier::Verifier(const Model& original, const Snapshot& interface, const Bindings& freed,
                   RewriteRequest request, const RewriteHost& host)
    : interface_(interface),
      request_(std::move(request)),
      host_(host),
      maker_(interface, request_.run, freed, folder_.path()),
      random_outputs_(random_outputs(interface)) {
  // A fault in the user's own inputs is theirs to mend, and ends the rewrite.
  TrialList given = maker_.given();
  if (!given.empty() && given.front().has_new_size) std::swap(given, new_trials_);
  try {
    run_original(original, std::move(given));
    if (!trials_.empty() && new_trials_.empty()) new_trials_ = maker_.at_new_sizes();
  } catch (const Error& error) {
    // The user has asked for a runtime that cannot be used.
    if (runtime_.empty() && original_ && (!request_.run.library.empty() || !request_.run.providers.empty()))
      throw;
    obstacle_ = error.what();
  }
  if (!failed_sample_.empty()) throw Error("the model fails on the sample {}", failed_sample_);
}

PlainResults Verifier::run(const StagedModel& model, Mode mode, const TrialList& trials) const {
  PlainRun run{.model = model.path(),
               .optimization = mode == Mode::Default ? Optimization::All : Optimization::None,
               .folder = folder_.path().string()};
  std::ranges::transform(trials, std::back_inserter(run.inputs), &Trial::file);
  return host_.run_plain(run);
}

/// Where the interface is converted, the result gets the inputs rounded, and its outputs are compared in the
/// dtypes of the original's.
PlainResults Verifier::run_result(const StagedModel& staged, Mode mode, TrialList trials,
                                  const Snapshot& result) const {
  if (!request_.converts_interface) return run(staged, mode, trials);
  const InterfaceDtypes converted = interface_floats(result);
  for (Trial& each : trials) {
    const std::string original = std::exchange(each.file, each.file + ".converted");
    cast_tensors(original, each.file, converted);
  }
  PlainResults results = run(staged, mode, trials);
  for (const Trial& each : trials) remove_file(each.file);
  const InterfaceDtypes original = interface_floats(interface_);
  for (const PlainOutcome& each : results.outcomes) {
    if (each.failure.empty()) cast_tensors(each.outputs, each.outputs, original);
  }
  return results;
}

std::optional<Model> Verifier::rounding_copy(const Snapshot& result) const {
  if (emulates()) return with_emulated_bfloat16(result.model());
  if (request_.float_dtype != TensorProto::FLOAT16 || trials_.empty()) return std::nullopt;
  return with_forced_rounding(result, &interface_);
}

double Verifier::allowed_error(const Snapshot& result) const {
  if (request_.max_error) return *request_.max_error;
  if (request_.quantizes()) return request_.quantization == Quantization::Int8 ? int8_error : int4_error;
  // Going to float32, it is the original that rounds.
  const Snapshot& narrower = request_.float_dtype == TensorProto::FLOAT ? interface_ : result;
  if (request_.float_dtype != 0 && request_.float_dtype != TensorProto::FLOAT16 &&
      computes_in_bfloat16(narrower))
    return bfloat16_error;
  return has_narrow_floats(narrower) || (request_.converts_interface && request_.halves()) ? half_error
                                                                                           : float_error;
}

void Verifier::keep_those_that_run(const TrialList& trials, const PlainResults& results, TrialList& failed) {
  for (size_t at = 0; at < results.outcomes.size(); ++at) {
    const PlainOutcome& outcome = results.outcomes[at];
    (outcome.failure.empty() ? trials_ : failed).push_back(trials[at]);
    if (outcome.failure.empty()) expected_.push_back(outcome.outputs);
    if (!outcome.failure.empty() && !trials[at].name.empty() && failed_sample_.empty())
      failed_sample_ = fmt::format("{}: {}", trials[at].name, reworded(interface_.index(), outcome.failure));
  }
}

void Verifier::run_original(const Model& original, TrialList given) {
  if (const Node* node = find_endless_shape(interface_.index(), interface_.inference()))
    throw Error("the shape that {} takes is past {}", node->label(), limit_text(Limit::Rank));
  original_.emplace(original, Placing::AsTheyAre, host_.progress.should_stop);
  TrialList trials = std::move(given);
  try {
    if (trials.empty())
      trials = request_.quantizes()            ? maker_.usual()
               : request_.only_numbers.empty() ? maker_.made_up(request_.large_scales)
                                               : maker_.filled_with(request_.only_numbers);
  } catch (const Error& error) {
    obstacle_ = error.what();
  }
  Mode mode = Mode::Unoptimized;
  PlainResults results = run(*original_, mode, trials);
  runtime_ = results.runtime;
  if (!operator_without_kernel(results.load_failure).empty() && computes_in_bfloat16(interface_)) {
    if (const auto emulated = with_emulated_bfloat16(original)) {
      is_original_emulated_ = true;
      results =
          run(original_.emplace(*emulated, Placing::AsTheyAre, host_.progress.should_stop), mode, trials);
    }
  }
  // The optimiser may fold away a node that has no kernel.
  if (!results.load_failure.empty()) results = run(*original_, mode = Mode::Default, trials);
  if (!results.load_failure.empty())
    throw Error("ONNX Runtime {} does not load the original: {}", runtime_,
                reworded(interface_.index(), results.load_failure));
  if (!results.limit.empty()) throw Error("{}", results.limit);
  reference_mode_ = mode;
  TrialList failed;
  keep_those_that_run(trials, results, failed);
  // A made-up mask or index may be what the original does not take, and the floats are still worth a run.
  TrialList tamer;
  for (const Trial& each : failed) {
    if (!trials_.empty() && each.request.spread != Spread::Tame)
      tamer.push_back(maker_.with_tame_integers(each));
  }
  if (!tamer.empty()) keep_those_that_run(tamer, run(*original_, mode, tamer), failed);
  if (!trials_.empty() || trials.empty()) return;
  original_failure_ = reworded(interface_.index(), results.outcomes.front().failure);
  throw Error("the original fails {}: {}", trials.front().text(), original_failure_);
}

const PlainResults& Verifier::optimized_original() {
  return optimized_ ? *optimized_ : optimized_.emplace(run(*original_, Mode::Default, trials_));
}

const std::vector<OutputGap>& Verifier::noise_of(size_t trial) {
  const auto [known, is_new] = noise_.try_emplace(trial);
  if (!is_new) return known->second;
  const PlainResults results =
      run(*original_, *reference_mode_, {maker_.nudged(trials_[trial], rounding_of(request_, interface_))});
  if (!results.outcomes.empty() && results.outcomes.front().failure.empty())
    known->second = compare_outputs(results.outcomes.front().outputs, expected_[trial], request_.run);
  return known->second;
}

/// Whether the optimiser moves an output of the original as it moves that of the result.
bool Verifier::has_original_too(size_t trial, size_t output, const std::string& outputs, const Tally& tally) {
  const auto& outcomes = optimized_original().outcomes;
  if (trial >= outcomes.size() || !outcomes[trial].failure.empty()) return true;
  const OutputGap own = compare_outputs(outcomes[trial].outputs, expected_[trial], request_.run)[output];
  if (tally.allows(compare_outputs(outputs, outcomes[trial].outputs, request_.run)[output])) return true;
  const OutputGap gap = compare_outputs(outputs, expected_[trial], request_.run)[output];
  return !own.mismatch.empty() ||
         (gap.mismatch.empty() &&
          gap.relative_error <= std::max(tally.allowed_error, optimizer_growth * own.relative_error) &&
          gap.unequal_share <= std::max(tally.allowed_share, optimizer_growth * own.unequal_share));
}

void Verifier::check_outputs(Mode mode, size_t trial, const std::string& outputs, Tally& tally) {
  const Trial& inputs = trials_[trial];
  const std::vector<OutputGap> gaps = compare_outputs(outputs, expected_[trial], request_.run);
  // Float16 is held to its error wherever the inputs are of a usual size, however sensitive the model is.
  const bool may_be_noise =
      !inputs.has_given && (!request_.halves() || inputs.request.spread == Spread::Large);
  for (size_t at = 0; at < gaps.size(); ++at) {
    const OutputGap& gap = gaps[at];
    if (!gap.is_compared || random_outputs_.contains(gap.name)) continue;
    Verification& verdict = tally.check.verdict;
    if (tally.allows(gap)) {
      tally.compared.insert(gap.name);
      tally.compared_trials.insert(trial);
      tally.unequal_share = std::max(tally.unequal_share, gap.unequal_share);
      verdict.largest_difference = std::max(verdict.largest_difference.value_or(0), gap.largest);
      verdict.relative_error = std::max(verdict.relative_error.value_or(0), gap.relative_error);
    } else if (may_be_noise && gap.mismatch.empty() && gap.unequal_share == 0 &&
               at < noise_of(trial).size() &&
               gap.relative_error <= noise_growth * noise_of(trial)[at].relative_error) {
      tally.unsteady.insert(gap.name);
    } else if (mode == Mode::Default && has_original_too(trial, at, outputs, tally)) {
      tally.has_optimizer_fault = true;
    } else {
      tally.check.inputs = inputs.request;
      if (inputs.request.spread != Spread::Large && gap.unequal_share == 0)
        tally.check.error = gap_error(gap);
      if (keeps_example)
        tally.check.example = {read_tensors(inputs.file), read_tensors(expected_[trial]),
                               read_tensors(outputs)};
      return tally.refuse(mode,
                          fmt::format("the output {} {} {}", quote(gap.name), gap.text(), inputs.text()));
    }
  }
}

/// `found` has an outcome for each of `trials`, and `expected` a file for each trial that there is.
Verifier::Pooled Verifier::pooled(std::span<const size_t> trials, std::span<const PlainOutcome> found,
                                  std::span<const std::string> expected) const {
  Pooled pool;
  Agreement all(interface_);
  Agreement held_out;
  double worst = 0;
  for (size_t at = 0; at < trials.size(); ++at) {
    const Trial& trial = trials_[trials[at]];
    if (!found[at].failure.empty() || expected[trials[at]].empty()) continue;
    std::vector<OutputGap> gaps = compare_outputs(found[at].outputs, expected[trials[at]], request_.run);
    for (OutputGap& gap : gaps) {
      gap.is_compared = gap.is_compared && !random_outputs_.contains(gap.name);
      if (!gap.is_compared) continue;
      pool.largest_difference = std::max(pool.largest_difference, gap.largest);
      if (gap_error(gap) > worst) pool.worst_trial = trials[at];
      worst = std::max(worst, gap_error(gap));
    }
    all.add(trial.name.empty() ? fmt::format("set {}", trials[at] + 1) : trial.name, gaps);
    if (trial.is_held_out) held_out.add(trial.name, gaps);
  }
  pool.all = all.outputs();
  pool.held_out = held_out.outputs();
  std::erase_if(pool.all, [](const OutputAgreement& each) { return each.samples == 0; });
  return pool;
}

/// Records how the outputs agree over all sets of inputs, and judges that if errors are pooled.
void Verifier::check_pooled(Mode mode, const PlainResults& results, Tally& tally) {
  std::vector<size_t> trials(trials_.size());
  std::iota(trials.begin(), trials.end(), 0);
  Pooled pool = pooled(trials, results.outcomes, expected_);
  if (pools() && mode == Mode::Default && pool.error() > tally.allowed_error) {
    // The optimiser may move the original's outputs as it moves those of the result.
    std::vector<std::string> optimized(trials.size());
    for (size_t at = 0; const PlainOutcome& each : optimized_original().outcomes)
      optimized[at++] = each.outputs;
    const Pooled own = pooled(trials, results.outcomes, optimized);
    if (own.error() <= std::min(tally.allowed_error, pool.error() / 2))
      return void(tally.has_optimizer_fault = true);
  }
  Verification& verdict = tally.check.verdict;
  if (worst_error(pool.all) >= worst_error(verdict.outputs)) verdict.outputs = pool.all;
  if (!pools() || pool.all.empty()) return;
  if (pool.error() > tally.allowed_error) {
    const Trial& worst = trials_[pool.worst_trial];
    tally.check.inputs = worst.request;
    tally.check.error = pool.error();
    const bool is_on_all = worst_error(pool.all) > tally.allowed_error;
    const OutputAgreement output = std::ranges::max(is_on_all ? pool.all : pool.held_out, {}, error_of);
    return tally.refuse(
        mode, output.mismatches > 0
                  ? fmt::format("the output {} {} {}", quote(output.name), output.worst_text, worst.text())
                  : fmt::format("the output {} has a relative error of {:.2g} over {}", quote(output.name),
                                error_of(output),
                                count_of(output.samples, worst.name.empty() ? "run"
                                                         : is_on_all        ? "sample"
                                                                            : "held-out sample")));
  }
  for (const OutputAgreement& each : pool.all) {
    tally.compared.insert(each.name);
    tally.unequal_share = std::max(tally.unequal_share, each.unequal_share.value_or(0));
    verdict.relative_error = std::max(verdict.relative_error.value_or(0), each.relative_error);
  }
  tally.compared_trials.insert(trials.begin(), trials.end());
  tally.held_out_error = std::max(tally.held_out_error, worst_error(pool.held_out));
  verdict.largest_difference = std::max(verdict.largest_difference.value_or(0), pool.largest_difference);
}

double Verifier::measure(const Snapshot& result, size_t sets) {
  std::vector<size_t> open;
  for (size_t at = 0; at < trials_.size(); ++at) {
    if (!trials_[at].is_held_out && trials_[at].request.spread != Spread::Large) open.push_back(at);
  }
  sets = std::min(sets, open.size());
  std::vector<size_t> chosen;
  TrialList trials;
  for (size_t at = 0; at < sets; ++at)
    trials.push_back(trials_[chosen.emplace_back(open[at * open.size() / sets])]);
  const auto rounding = rounding_copy(result);
  const Mode mode = request_.halves() && reference_mode_ != Mode::Default ? Mode::Rounded : Mode::Default;
  const PlainResults results = run_result(
      StagedModel(rounding ? *rounding : result.model(), Placing::AsTheyAre, host_.progress.should_stop),
      mode, trials, result);
  const absl::Cleanup cleanup = [&] { remove_outputs(results); };
  if (!results.limit.empty()) throw Refusal("the error of a result could not be measured: " + results.limit);
  if (results.outcomes.size() < sets ||
      !std::ranges::all_of(results.outcomes, &std::string::empty, &PlainOutcome::failure))
    return INFINITY;
  const Pooled pool = pooled(chosen, results.outcomes, expected_);
  double error = worst_error(pool.all);
  for (const OutputAgreement& each : pool.all) error = pools() ? error : std::max(error, each.worst_error);
  return error;
}

void Verifier::check_in(Mode mode, const StagedModel& staged, Tally& tally) {
  TrialList trials = trials_;
  trials.insert(trials.end(), new_trials_.begin(), new_trials_.end());
  const PlainResults results = run_result(staged, mode, trials, tally.result);
  const absl::Cleanup cleanup = [&] { remove_outputs(results); };
  if (!results.limit.empty()) throw Error("{}", results.limit);
  if (is_too_new(results.load_failure))
    throw Error("the result's opset is newer than ONNX Runtime {} takes", runtime_);
  if (const std::string_view op = operator_without_kernel(results.load_failure);
      !op.empty() && mode != Mode::Rounded && emulates() && computes_in_bfloat16(tally.result)) {
    // The rounded run finds any kernel that is missing in float32 too.
    if (mode == Mode::Default) tally.missing_kernel = printable(op);
    return;
  }
  const auto fails_too = [&](size_t trial) {
    if (mode != Mode::Default) return false;
    const PlainResults& own = optimized_original();
    const bool fails =
        !own.load_failure.empty() || (trial < own.outcomes.size() && !own.outcomes[trial].failure.empty());
    tally.has_optimizer_fault |= fails;
    return fails;
  };
  if (!results.load_failure.empty())
    return fails_too(SIZE_MAX) ? void()
                               : tally.refuse(mode, "the result does not load", results.load_failure);
  tally.modes.insert(mode);
  for (size_t at = 0; at < trials_.size() && !tally.check.fault; ++at) {
    const PlainOutcome& outcome = results.outcomes[at];
    if (outcome.failure.empty() && !pools()) check_outputs(mode, at, outcome.outputs, tally);
    if (!outcome.failure.empty() && !fails_too(at))
      tally.refuse(mode, "the result fails " + trials[at].text(), outcome.failure);
  }
  if (!tally.check.fault && (pools() || !request_.run.samples_path.empty()))
    check_pooled(mode, results, tally);
  if (tally.check.fault || new_trials_.empty()) return;
  // Not every new size need be valid, since an image's side may have to be a multiple of its stride.
  for (size_t at = trials_.size(); at < trials.size(); ++at) {
    if (results.outcomes[at].failure.empty()) return void(tally.new_sizes = trials[at].sizes);
  }
  if (!fails_too(0))
    tally.refuse(mode, "the result runs only at the old sizes, and fails at " + new_trials_.front().sizes,
                 results.outcomes[trials_.size()].failure);
}

Check Verifier::check(const Snapshot& result, double share) {
  if (!reference_mode_) return {.verdict = not_verified(obstacle_)};
  const double allowed = share * allowed_error(result);
  // Float32 breaks the ties that 16 bits had, as in an ArgMax.
  const bool may_differ = request_.max_error || request_.float_dtype == TensorProto::FLOAT;
  Tally tally{.result = result,
              .allowed_error = allowed,
              .allowed_share = may_differ ? allowed : 0,
              .obstacle = obstacle_,
              .rounding = emulates() ? "with each node computed in float32 and rounded to bfloat16"
                                     : "with float16 rounded between nodes"};
  try {
    std::optional<StagedModel> staged;
    for (Mode& mode : modes_) {
      if (mode != Mode::Default && reference_mode_ == Mode::Default) continue;
      if (mode != Mode::Rounded) {
        if (!staged) staged.emplace(result.model(), request_.placing, host_.progress.should_stop);
        check_in(mode, *staged, tally);
      } else if (const auto rounding = rounding_copy(result)) {
        check_in(mode, StagedModel(*rounding, Placing::AsTheyAre, host_.progress.should_stop), tally);
      }
      if (!tally.check.fault) continue;
      has_found_fault_ = true;
      std::swap(mode, modes_.front());
      return std::move(tally.check);
    }
  } catch (const Error& error) {
    if (has_found_fault_)
      return {Refusal(
          fmt::format("a fault was found, and no result without it could be verified: {}", error.what()))};
    return {.verdict = not_verified(error.what())};
  }
  return {.verdict = verdict_of(tally)};
}

Verification Verifier::verdict_of(const Tally& tally) const {
  std::set<std::string> random;
  std::set<std::string> others;
  for (const auto& output : tally.result.model().proto().graph().output()) {
    if (!tally.compared.contains(output.name()))
      (random_outputs_.contains(output.name()) ? random : others).insert(output.name());
  }
  std::string reason = tally.obstacle;
  if (reason.empty() && tally.modes.empty() && !tally.missing_kernel.empty())
    reason = "the runtime has no kernel for a node of the result";
  if (reason.empty() && !random.empty()) reason = "random numbers go into " + names_text(random);
  if (reason.empty() && !others.empty())
    reason = fmt::format("the original gave nothing steady to compare in {}", names_text(others));
  TrialList compared;
  for (const size_t at : tally.compared_trials) compared.push_back(trials_[at]);
  Verification verdict = tally.check.verdict;
  verdict.is_verified = reason.empty();
  verdict.text = reason.empty() ? "Verified: " : not_verified(reason).text;
  if (!tally.compared.empty())
    verdict.text +=
        fmt::format("{} {}.\nThe {}relative error is {:.2g}, where {:.2g} is allowed{}.\n",
                    reason.empty()                     ? claim
                    : random.empty() && others.empty() ? "The outputs agree"
                                                       : "The other outputs agree",
                    inputs_text(compared, sample_names(interface_, request_.run).size()),
                    pools() ? "" : "largest ", verdict.relative_error.value_or(0), tally.allowed_error,
                    tally.unequal_share > 0
                        ? fmt::format(", and {:.3g}% of the integers differ", 100 * tally.unequal_share)
                        : "");
  const auto held_out = std::ranges::count_if(compared, &Trial::is_held_out);
  if (pools() && held_out > 0 && compared.front().has_given)
    verdict.text +=
        fmt::format("It is {:.2g} on the {} that neither calibration nor the search saw.\n",
                    tally.held_out_error, held_out == 1 ? "sample" : count_of(held_out, "sample"));
  if (!request_.run.samples_path.empty()) verdict.text += agreement_lines(verdict.outputs);
  if (!tally.unsteady.empty())
    verdict.text += fmt::format(
        "On some of those inputs, {} was not compared, since rounding alone moves it as far in the "
        "original.\n",
        names_text(tally.unsteady));
  if (!tally.new_sizes.empty())
    verdict.text +=
        fmt::format("The result also ran at {}, which the original does not take.\n", tally.new_sizes);
  std::vector<std::string_view> ways;
  if (tally.modes.contains(Mode::Unoptimized)) ways.emplace_back("with the optimiser off");
  if (tally.modes.contains(Mode::Default)) ways.emplace_back("in a default session");
  const std::string rounded = fmt::format("{} as on a GPU", tally.rounding);
  if (tally.modes.contains(Mode::Rounded)) ways.emplace_back(rounded);
  if (!ways.empty())
    verdict.text += fmt::format("ONNX Runtime {} {} the result {}.\n", runtime_,
                                trials_.empty() ? "loaded" : "ran", fmt::join(ways, ", and "));
  if (is_original_emulated_)
    verdict.text +=
        "It lacks the original's bfloat16 kernels, so each node of that was computed in float32 and "
        "rounded.\n";
  if (!tally.missing_kernel.empty())
    verdict.text +=
        fmt::format("A default session{} does not load the result, since it has no bfloat16 kernel for {}.\n",
                    request_.run.providers.empty() ? " on a CPU" : "", tally.missing_kernel);
  if (tally.has_optimizer_fault)
    verdict.text += "A default session fails or gives other outputs, as it does with the original.\n";
  return verdict;
}

}  // namespace onnx_lsp
