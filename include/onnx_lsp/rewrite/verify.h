#pragma once

// Runs the results of a rewrite beside their original, as the files that users will load.

#include "onnx_lsp/rewrite/trials.h"
#include "onnx_lsp/runtime/output_gaps.h"

namespace onnx_lsp {

/// Inputs on which a result is wrong, with the outputs of the original and of the result.
struct Counterexample {
  Tensors inputs;
  Tensors expected;
  Tensors found;
};

/// What came of checking one result.
struct Check {
  /// Is set if the result is wrong.
  std::optional<Refusal> fault;
  /// The inputs on which an output differs, if that is the fault.
  std::optional<RunRequest> inputs;
  Verification verdict;
  /// The tensors of that fault, if the verifier keeps them.
  std::optional<Counterexample> example;
  /// The error of the output that is too far off on inputs of a usual size. It is infinite for any other
  /// fault.
  double error = INFINITY;

  [[nodiscard]] bool is_only_too_far() const { return fault && std::isfinite(error); }
};

/// What a result must agree with: a model that has its interface, or else a function that runs as one would.
struct Original {
  Original(const Model& model) : model(&model) {}  // NOLINT(google-explicit-constructor)
  Original(RunPlain run) : run(std::move(run)) {}  // NOLINT(google-explicit-constructor)

  const Model* model = nullptr;
  RunPlain run;
};

/// An original with its inputs and outputs, against which any number of results can be checked.
class Verifier {
 public:
  /// Makes inputs that fit `interface`, a model with the inputs that the results will have, and runs the
  /// original on them. `freed` has the size that each symbol had in the original, if it was a number there.
  Verifier(const Original& original, const Snapshot& interface, const Bindings& freed, RewriteRequest request,
           const RewriteHost& host);

  /// Checks a result. Its errors may be `share` of what the request allows.
  Check check(const Snapshot& result, double share = 1);
  /// Whether the original has given any outputs to compare with.
  [[nodiscard]] bool can_measure() const { return reference_mode_ && !trials_.empty(); }
  /// Gives the error of a result's worst output, on up to `sets` of the sets of inputs that are not held out.
  /// It is infinite if the result does not run, or gives other shapes.
  double measure(const Snapshot& result, size_t sets);
  [[nodiscard]] double allowed_error(const Snapshot& result) const;
  /// Gives the file of a set of inputs on which the original runs, if `can_measure`.
  [[nodiscard]] const std::string& first_inputs() const { return trials_.front().file; }
  /// Gives the runtime's reason if the original loads and runs on none of the inputs, or else an empty text.
  [[nodiscard]] const std::string& original_failure() const { return original_failure_; }

  /// What a verdict says if every output agrees.
  std::string claim = "the outputs agree";
  bool keeps_example = false;

 private:
  /// A way to run a result.
  enum class Mode : std::uint8_t { Rounded, Unoptimized, Default };
  struct Tally;
  struct Pooled;

  /// Runs the original if `model` is null.
  [[nodiscard]] PlainResults run(const StagedModel* model, Mode mode, const TrialList& trials) const;
  [[nodiscard]] PlainResults run_result(const StagedModel& staged, Mode mode, TrialList trials,
                                        const Snapshot& result) const;
  [[nodiscard]] std::optional<Model> rounding_copy(const Snapshot& result) const;
  /// Whether errors are averaged over the sets of inputs. Otherwise each set must be within the error
  /// allowed.
  [[nodiscard]] bool pools() const {
    return request_.quantizes() || (request_.halves() && !request_.run.samples_path.empty());
  }
  /// Whether the rounded runs are those of bfloat16, which the CPU provider has few kernels for.
  [[nodiscard]] bool emulates() const {
    return is_original_emulated_ || request_.float_dtype == TensorProto::BFLOAT16;
  }
  void run_original(const Model* original, TrialList given);
  void keep_those_that_run(const TrialList& trials, const PlainResults& results, TrialList& failed);
  const PlainResults& optimized_original();
  const std::vector<OutputGap>& noise_of(size_t trial);
  void check_in(Mode mode, const StagedModel& staged, Tally& tally);
  void check_outputs(Mode mode, size_t trial, const std::string& outputs, Tally& tally);
  [[nodiscard]] Pooled pooled(std::span<const size_t> trials, std::span<const PlainOutcome> found,
                              std::span<const std::string> expected) const;
  void check_pooled(Mode mode, const PlainResults& results, Tally& tally);
  [[nodiscard]] bool has_original_too(size_t trial, size_t output, const std::string& outputs,
                                      const Tally& tally);
  [[nodiscard]] Verification verdict_of(const Tally& tally) const;

  const Snapshot& interface_;
  const RewriteRequest request_;
  const RewriteHost& host_;
  const ScratchFolder folder_;
  TrialMaker maker_;
  const absl::flat_hash_set<std::string> random_outputs_;
  const RunPlain stand_in_;
  std::optional<StagedModel> original_;
  /// Whether that is a copy which computes the original's bfloat16 in float32.
  bool is_original_emulated_ = false;
  std::string runtime_;
  /// Whether the original loads without the optimiser, and with it if it does not.
  std::optional<Mode> reference_mode_;
  /// Says why no output can be compared, or is empty.
  std::string obstacle_;
  std::string original_failure_;
  /// Names the first of the user's samples on which the original fails, with the runtime's reason, or is
  /// empty.
  std::string failed_sample_;
  /// Once a result has had a fault, no other passes for want of a run.
  bool has_found_fault_ = false;
  /// The sets of inputs that the original runs on, and the file of its outputs for each.
  TrialList trials_;
  std::vector<std::string> expected_;
  /// The sets of inputs that only a result takes, since they have new sizes.
  TrialList new_trials_;
  std::optional<PlainResults> optimized_;
  /// How far the original's outputs move when its inputs move in their last bits, by trial.
  std::map<size_t, std::vector<OutputGap>> noise_;
  /// The modes, with the one that last found a fault first, since it is likely to find the next.
  std::array<Mode, 3> modes_{Mode::Rounded, Mode::Unoptimized, Mode::Default};
};

/// Makes the verdict on a result that was not run.
Verification not_verified(std::string_view reason);
/// Makes the verdict where the request or the host allows no run.
Verification not_run(const RewriteHost& host);
/// Throws `Refusal` if a request requires verification, and the verdict is not that.
void require_verified(const Verification& verdict, const RewriteRequest& request);

}  // namespace onnx_lsp
