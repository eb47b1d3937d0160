#include "onnx_lsp/rewrite/verify.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/match.h>

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/rewrite/precision/interface.h"
#include "onnx_lsp/rewrite/precision/rounding.h"
#include "onnx_lsp/rewrite/verify_tally.h"
#include "onnx_lsp/runtime/probes.h"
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

/// A search makes hundreds of runs, whose outputs would fill the disk.
void remove_outputs(const PlainResults& results) {
  for (const PlainOutcome& each : results.outcomes) remove_file(each.outputs);
}

}  // namespace

Verifier::Verifier(const Original& original, const Snapshot& interface, const Bindings& freed,
                   RewriteRequest request, const RewriteHost& host)
    : interface_(interface),
      request_(std::move(request)),
      host_(host),
      maker_(interface, request_.run, freed, folder_.path()),
      random_outputs_(random_outputs(interface)),
      stand_in_(original.run) {
  // A fault in the user's own inputs is theirs to mend, and ends the rewrite.
  TrialList given = maker_.given();
  if (!given.empty() && given.front().has_new_size) std::swap(given, new_trials_);
  try {
    run_original(original.model, std::move(given));
    if (!trials_.empty() && new_trials_.empty()) new_trials_ = maker_.at_new_sizes();
  } catch (const Error& error) {
    // The user has asked for a runtime that cannot be used.
    if (runtime_.empty() && (original_ || stand_in_) &&
        (!request_.run.library.empty() || !request_.run.providers.empty()))
      throw;
    obstacle_ = error.what();
  }
  if (!failed_sample_.empty()) throw Error("the model fails on the sample {}", failed_sample_);
}

PlainResults Verifier::run(const StagedModel* model, Mode mode, const TrialList& trials) const {
  PlainRun run{.model = model != nullptr ? model->path()
                        : original_      ? original_->path()
                                         : "",
               .optimization = mode == Mode::Default ? Optimization::All : Optimization::None,
               .folder = folder_.path().string()};
  std::ranges::transform(trials, std::back_inserter(run.inputs), &Trial::file);
  return run.model.empty() ? stand_in_(run) : host_.run_plain(run);
}

/// Where the interface is converted, the result gets the inputs rounded, and its outputs are compared in the
/// dtypes of the original's.
PlainResults Verifier::run_result(const StagedModel& staged, Mode mode, TrialList trials,
                                  const Snapshot& result) const {
  if (!request_.converts_interface) return run(&staged, mode, trials);
  const InterfaceDtypes converted = interface_floats(result);
  for (Trial& each : trials) {
    const std::string original = std::exchange(each.file, each.file + ".converted");
    cast_tensors(original, each.file, converted);
  }
  PlainResults results = run(&staged, mode, trials);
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

void Verifier::run_original(const Model* original, TrialList given) {
  if (const Node* node = find_endless_shape(interface_.index(), interface_.inference()))
    throw Error("the shape that {} takes is past {}", node->label(), limit_text(Limit::Rank));
  if (original != nullptr) original_.emplace(*original, Placing::AsTheyAre, host_.progress.should_stop);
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
  PlainResults results = run(nullptr, mode, trials);
  runtime_ = results.runtime;
  if (original != nullptr && !operator_without_kernel(results.load_failure).empty() &&
      computes_in_bfloat16(interface_)) {
    if (const auto emulated = with_emulated_bfloat16(*original)) {
      is_original_emulated_ = true;
      results =
          run(&original_.emplace(*emulated, Placing::AsTheyAre, host_.progress.should_stop), mode, trials);
    }
  }
  // The optimiser may fold away a node that has no kernel.
  if (!results.load_failure.empty()) results = run(nullptr, mode = Mode::Default, trials);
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
  if (!tamer.empty()) keep_those_that_run(tamer, run(nullptr, mode, tamer), failed);
  if (!trials_.empty() || trials.empty()) return;
  original_failure_ = reworded(interface_.index(), results.outcomes.front().failure);
  throw Error("the original fails {}: {}", trials.front().text(), original_failure_);
}

const PlainResults& Verifier::optimized_original() {
  return optimized_ ? *optimized_ : optimized_.emplace(run(nullptr, Mode::Default, trials_));
}

const std::vector<OutputGap>& Verifier::noise_of(size_t trial) {
  const auto [known, is_new] = noise_.try_emplace(trial);
  if (!is_new) return known->second;
  const PlainResults results =
      run(nullptr, *reference_mode_, {maker_.nudged(trials_[trial], rounding_of(request_, interface_))});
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

}  // namespace onnx_lsp
