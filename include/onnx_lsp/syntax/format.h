#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace onnx_lsp {

enum class Format : std::uint8_t { Binary, Display, Text, Textproto, Json };

/// Whether the first bytes of a file are those of a binary.
bool is_binary(std::string_view head);
/// The format of a text, by its content. Nothing if it has no sign of any.
std::optional<Format> detect_format(std::string_view text);
/// The format that a file's name stands for.
std::optional<Format> format_of_name(std::string_view name);
/// Throws `Error` if the first bytes show one of the things that people have in place of a model.
void reject_lookalikes(std::string_view head);

}  // namespace onnx_lsp
