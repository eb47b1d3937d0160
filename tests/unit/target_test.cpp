#include "onnx_lsp/deploy/target.h"

#include <gtest/gtest.h>

namespace onnx_lsp {
namespace {

/// A runtime with a provider that takes every operator but Erf.
class Accelerator final : public Target {
 public:
  std::string name() override { return "the accelerator"; }
  [[nodiscard]] bool has_providers() const override { return true; }
  std::optional<std::string> refusal_of(const onnx::ModelProto& model, Placing placing) override {
    const auto is_erf = [](const onnx::NodeProto& node) { return node.op_type() == "Erf"; };
    if (placing == Placing::Anywhere || std::ranges::none_of(model.graph().node(), is_erf))
      return std::nullopt;
    return "nodes are assigned to the default CPU EP, but fallback to CPU EP has been explicitly disabled";
  }
  std::optional<std::string> refusal_by_optimizer(const Snapshot& /*snapshot*/,
                                                  const ShouldStop& /*should_stop*/) override {
    return std::nullopt;
  }
};

TEST(Target, NamesEachNodeThatFallsBackToTheCpu) {
  const Snapshot snapshot(parse_source(std::make_shared<Text>(R"(<ir_version: 10, opset_import: ["" : 21]>
    g (float[n] x) => (float[n] y) { a = Relu (x)  b = Erf (a)  y = Neg (b) })"),
                                       Format::Text));
  Accelerator accelerator;
  const Diagnostics found = check_target(snapshot, accelerator);
  ASSERT_EQ(found.size(), 1);
  EXPECT_EQ(found[0].code.name, "cpu-fallback");
  EXPECT_EQ(found[0].message, "no chosen provider takes this Erf, so it runs on the CPU");
  EXPECT_EQ(snapshot.index().node_at(found[0].part)->position, 1);
}

}  // namespace
}  // namespace onnx_lsp
