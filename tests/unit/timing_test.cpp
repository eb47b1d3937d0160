#include <gtest/gtest.h>

#include "onnx_lsp/runtime/timing.h"

namespace onnx_lsp {
namespace {

TEST(Timing, OneInterruptedRunChangesNeitherTheOrderNorTheTrust) {
  const Profile profile =
      median_profile({3, 3, 92, 3, 3}, {{0, "Relu", {1, 1, 90, 1, 1}}, {1, "Conv", {2, 2, 2, 2, 2}}}, 2);
  EXPECT_EQ(profile.seconds, 3);
  EXPECT_EQ(profile.node_seconds, (std::vector<double>{1, 2}));
  EXPECT_FALSE(is_noisy(profile));
}

TEST(Timing, TimesThatVaryInMostRunsAreNoisy) {
  const Profile profile = median_profile({5, 1, 4, 2, 3}, {{0, "Conv", {5, 1, 4, 2, 3}}}, 1);
  EXPECT_NEAR(profile.noise, 2.0 / 3, 1e-5);
  EXPECT_TRUE(is_noisy(profile));
}

TEST(Timing, TheClocksResolutionIsNoNoise) {
  EXPECT_FALSE(is_noisy(median_profile({1, 1, 1, 1}, {{0, "Neg", {1e-6, 2e-6, 1e-6, 2e-6}}}, 1)));
}

TEST(Timing, ALoopHasItsTimeAndItsOperatorHasNone) {
  const Profile profile =
      median_profile({4, 6}, {{0, "", {4, 6}}, {1, "Add", {3, 5}}, {no_id, "Add", {2}}}, 2);
  EXPECT_EQ(profile.node_seconds, (std::vector<double>{5, 4}));
  EXPECT_EQ(profile.operator_seconds, (std::map<std::string, double>{{"Add", 5}}));
}

}  // namespace
}  // namespace onnx_lsp
