#pragma once

// Declares the ways in which work fails, is cancelled, or leaves a note for the user.

#include <fmt/format.h>

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace onnx_lsp {

/// What the user can do about an error, which a terminal and an editor each put in their own words.
enum class Remedy : std::uint8_t {
  None,
  GiveInput,
  GiveAllInputs,
  ChooseRuntime,
  NormalizeImages,
  FixSizes,
  Connect
};

/// The exception for a request that cannot be served. A fault in a model that can be read is a `Diagnostic`
/// instead.
class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
  template <class... Args>
  Error(Remedy remedy, fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)), remedy(remedy) {}

  Remedy remedy = Remedy::None;
};

/// What the user should be told of work that was done.
using Notes = std::vector<std::string>;

/// The exception that long work throws when its result is no longer wanted.
struct Cancelled : std::exception {};
/// A function that long work calls now and then. The work throws `Cancelled` when it returns true.
using ShouldStop = std::function<bool()>;

}  // namespace onnx_lsp
