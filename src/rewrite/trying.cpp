#include "onnx_lsp/rewrite/trying.h"

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/references.h"
#include "onnx_lsp/rewrite/errors.h"

namespace onnx_lsp {
namespace {

/// Each attempt loads the model, so a search makes as many as read about 4 GB, within bounds.
int attempts_allowed(const Snapshot& model) {
  constexpr std::uint64_t bytes_searched = UINT64_C(4) << 30;
  constexpr std::uint64_t least = 12;
  constexpr std::uint64_t most = 96;
  // The runtime takes about as long to load a node as this many bytes of weights.
  constexpr std::uint64_t bytes_of_a_node = 64 << 10;
  const std::uint64_t bytes =
      1 + stored_bytes(model.model()) + (bytes_of_a_node * model.index().nodes().size());
  return static_cast<int>(std::clamp(bytes_searched / bytes, least, most));
}

}  // namespace

std::uint64_t stored_bytes(const Model& model) {
  std::uint64_t bytes = 0;
  for_each_tensor(model,
                  [&](const TensorProto& each, const std::string&) { bytes += byte_size(each).value_or(0); });
  return bytes;
}

Trying::Trying(const Snapshot& model, const RewriteRequest& request, const RewriteHost& host)
    : model(model),
      request(request),
      host(host),
      most_attempts(attempts_allowed(model)),
      pins(model.index(), request.kept_float) {}

std::unique_ptr<Draft> Trying::draft_of(const Stage& stage) const {
  return std::make_unique<Draft>(stage.copy(), host.progress.should_stop);
}

Attempt Trying::checked(const Stage& stage, double share) const {
  Stage done = stage.copy();
  if (request.writes_shapes) {
    Draft draft(std::move(done), host.progress.should_stop);
    write_shapes(draft);
    done = draft.release();
  }
  Attempt attempt{analysed(std::move(done.model), host.progress.should_stop), std::move(done.changes),
                  std::move(done.notes)};
  attempt.check.fault = first_error(*attempt.result, "the result would not be valid");
  if (!attempt.check.fault && verifier != nullptr) attempt.check = verifier->check(*attempt.result, share);
  return attempt;
}

double Trying::measured(Stage stage, size_t sets) const {
  return verifier->measure(*analysed(std::move(stage.model), host.progress.should_stop), sets);
}

void Trying::refuse(const Attempt& attempt) const {
  const Refusal& fault = *attempt.check.fault;
  // Two models are run side by side only if they take the same inputs, and the runtime has their kernels.
  if (!attempt.check.inputs || request.converts_interface || request.float_dtype == TensorProto::BFLOAT16)
    throw Refusal(fault);
  const RunResults results = host.run(*attempt.result, *attempt.check.inputs, &model.model());
  const Finding& first = results.first_difference;
  if (first.node == no_id) throw Refusal(fault);
  throw Refusal(attempt.result->index().nodes()[first.node],
                fmt::format("{}; {}", fault.what(), first.message));
}

}  // namespace onnx_lsp
