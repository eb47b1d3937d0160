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
};

/// An original with its inputs and outputs, against which any number of results can be checked.
class Verifier {
 public:
  /// Makes inputs that fit `interface`, a model with the inputs that the results will have, and runs the
  /// original on them. `freed` has the size that each symbol had in the original, if it was a number there.
  Verifier(const Model& original, const Snapshot& interface, const Bindings& freed, RewriteRequest request,
           const RewriteHost& host);

  /// Checks a result. Its errors may be `share` of what the request allows.
  Check check(const Snapshot& result, double share = 1);
  /// Gives the runtime's reason if the original loads and runs on none of the inputs, or else an empty text.
  [[nodiscard]] const std::string& original_failure() const { return original_failure_; }

  /// What a verdict says if every output agrees.
  std::string claim = "the outputs agree";
  bool keeps_example = false;

 private:
  /// A way to run a result.
  enum class Mode : std::uint8_t { Rounded, Unoptimized, Default };
  struct Tally;

  [[nodiscard]] PlainResults run(const StagedModel& model, Mode mode, const TrialList& trials) const;
  void run_original(const Model& original, TrialList given);
  void keep_those_that_run(const TrialList& trials, const PlainResults& results, TrialList& failed);
  const PlainResults& optimized_original();
  const std::vector<OutputGap>& noise_of(size_t trial);
  void check_in(Mode mode, const StagedModel& staged, Tally& tally);
  void check_outputs(Mode mode, size_t trial, const std::string& outputs, Tally& tally);
  [[nodiscard]] bool has_original_too(size_t trial, size_t output, const std::string& outputs,
                                      const Tally& tally);
  [[nodiscard]] Verification verdict_of(const Tally& tally) const;

  const Snapshot& interface_;
  const RewriteRequest request_;
  const RewriteHost& host_;
  const ScratchFolder folder_;
  TrialMaker maker_;
  const absl::flat_hash_set<std::string> random_outputs_;
  std::optional<StagedModel> original_;
  std::string runtime_;
  /// Whether the original loads without the optimiser, and with it if it does not.
  std::optional<Mode> reference_mode_;
  /// Says why no output can be compared, or is empty.
  std::string obstacle_;
  std::string original_failure_;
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

}  // namespace onnx_lsp
