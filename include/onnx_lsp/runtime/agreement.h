#pragma once

// Pools the gaps of a model's outputs over many samples, into the figures that a task cares about.

#include "onnx_lsp/runtime/output_gaps.h"

namespace onnx_lsp {

class Agreement {
 public:
  /// Without a model, only an output's name and shape tell whether it scores classes.
  Agreement() = default;
  /// `model` is the one that gives the expected outputs. It need not outlive this object.
  explicit Agreement(const Snapshot& model);

  void add(const std::string& sample_name, const std::vector<OutputGap>& gaps);
  /// Gives the figures of each output, in the order of the gaps.
  [[nodiscard]] std::vector<OutputAgreement> outputs() const;

  /// What the node that makes an output tells of it.
  enum class Hint : std::uint8_t { None, NoClasses, ClassesLast, ClassesInChannels };

 private:
  struct Totals {
    OutputAgreement agreement;
    double squared_errors = 0;
    double unequal_shares = 0;
    double cosines = 0;
  };

  std::map<std::string, Hint, std::less<>> hints_;
  std::vector<Totals> totals_;
};

/// Gives the greater of a gap's relative error and its unequal share. It is infinite for a mismatch.
double gap_error(const OutputGap& gap);

/// Gives the same over all samples, of one output and of the worst of several.
double error_of(const OutputAgreement& output);
double worst_error(const std::vector<OutputAgreement>& outputs);
/// Lists the few outputs that a report names, the furthest off first.
std::vector<OutputAgreement> worst_outputs(std::vector<OutputAgreement> outputs);

/// Words the figures of one output in a sentence or two, without the last full stop, as in `the output 'y'
/// has a relative error of 0.02 and a cosine similarity of 0.9998, and its top class agrees in 31 of 32 cases
/// (96.9%). It is worst in 07.npz, where it has a relative error of 0.05`.
std::string agreement_text(const OutputAgreement& output);

}  // namespace onnx_lsp
