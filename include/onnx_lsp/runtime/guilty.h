#pragma once

// Finds which of many changes bring about a fault, by trying sets of them.

#include <cstdint>
#include <functional>
#include <vector>

namespace onnx_lsp {

/// Says whether there is no fault when the changes with a true flag are left out.
using PassesWithout = std::function<bool(const std::vector<bool>& is_left_out)>;

/// Finds a few changes to leave out so that a fault goes, given that it shows with all of them and not with
/// none. `worths` has what each change is worth, and the search spends its attempts where most is at stake.
/// What it has not cleared after `most_attempts` stays left out. The result has a flag for each change.
std::vector<bool> find_guilty(const std::vector<std::uint64_t>& worths, const PassesWithout& passes,
                              int most_attempts);

}  // namespace onnx_lsp
