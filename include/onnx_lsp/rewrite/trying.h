#pragma once

// Holds what all the attempts at one rewrite share.

#include "onnx_lsp/rewrite/kept_float.h"
#include "onnx_lsp/rewrite/verify.h"

namespace onnx_lsp {

/// A model between two passes.
using Stage = Draft::State;

/// One result of the passes, and what came of checking it.
struct Attempt {
  std::unique_ptr<const Snapshot> result;
  Changes changes;
  Notes notes;
  Check check;
  std::optional<TradeOff> trade_off;
};

/// A search measures a whole result on no more sets of inputs than this, and one part of it on fewer.
constexpr size_t sets_for_errors = 32;
constexpr size_t sets_for_gains = 12;

class Trying {
 public:
  Trying(const Snapshot& model, const RewriteRequest& request, const RewriteHost& host);

  [[nodiscard]] std::unique_ptr<Draft> draft_of(const Stage& stage) const;
  /// Finishes a stage, and verifies it. Its errors may be `share` of what the request allows.
  [[nodiscard]] Attempt checked(const Stage& stage, double share = 1) const;
  /// Gives the error of a stage, as `Verifier::measure` does.
  [[nodiscard]] double measured(Stage stage, size_t sets) const;
  /// Throws an attempt's fault, at the node where the values first part from those of the model if none is
  /// named.
  [[noreturn]] void refuse(const Attempt& attempt) const;

  const Snapshot& model;
  const RewriteRequest& request;
  const RewriteHost& host;
  /// It is null if nothing is to be run.
  Verifier* verifier = nullptr;
  /// The number of results that one search may run, which is less for a model that takes longer to load.
  const int most_attempts;
  const Pins pins;
};

/// Counts the bytes of all the tensors that a model stores.
std::uint64_t stored_bytes(const Model& model);

}  // namespace onnx_lsp
