#pragma once

// The commands. Each returns its exit code, and throws `Error` if it cannot run.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace onnx_lsp {

enum class Exit : std::uint8_t { Fine, Faults, CouldNotRun };

using Strings = std::vector<std::string>;

struct CheckOptions {
  Strings files;
  bool json = false;
  bool hints = false;
};
Exit run_check(const CheckOptions& options);

struct InspectOptions {
  std::string file;
  Strings values;
  Strings dims;
  bool json = false;
  bool constant_as_initializer = false;
};
Exit run_inspect(const InspectOptions& options);

struct FormatOptions {
  Strings files;
  bool check = false;
};
Exit run_format(const FormatOptions& options);

struct ConvertOptions {
  std::string file;
  std::string output;
  std::string to;
  std::string base;
  bool inline_weights = false;
};
Exit run_convert(const ConvertOptions& options);

}  // namespace onnx_lsp
