#include "lsp/protocol/transport.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <fmt/format.h>

#include <mutex>

namespace onnx_lsp {
namespace {

/// These are the most bytes that one read asks for, in a header and in a body.
constexpr size_t header_piece_size = 4096;
constexpr size_t body_piece_size = 64 << 10;

constexpr size_t max_message_size = size_t{1} << 30;
constexpr size_t max_header_size = 64 << 10;
constexpr int max_message_depth = 200;
constexpr std::string_view length_header = "content-length:";

/// An editor's text may hold half of a surrogate pair, which has no UTF-8. U+FFFD takes its place, and is one
/// UTF-16 unit too, so positions stay right.
std::string without_lone_surrogates(std::string json) {
  constexpr size_t escape_size = 6;
  const auto is_half = [&](size_t at, std::string_view digits) {
    return at + escape_size <= json.size() && json.compare(at, 2, "\\u") == 0 &&
           absl::ascii_tolower(json[at + 2]) == 'd' &&
           digits.find(absl::ascii_tolower(json[at + 3])) != std::string_view::npos;
  };
  for (size_t at = json.find('\\'); at != std::string::npos; at = json.find('\\', at + 2)) {
    if (is_half(at, "89ab") && is_half(at + escape_size, "cdef")) {
      at += escape_size;
    } else if (is_half(at, "89abcdef")) {
      json.replace(at, escape_size, "\\ufffd");
    }
  }
  return json;
}

bool is_deeper(const Json& json, int depth) {
  return json.is_structured() && (depth == 0 || std::ranges::any_of(json, [&](const Json& each) {
                                    return is_deeper(each, depth - 1);
                                  }));
}

std::string serialized_message(Json message) {
  const auto result = message.find("result");
  if (result == message.end() || !result->is_binary()) return json_text(message);
  const Json::binary_t spelt = std::move(result->get_binary());
  message.erase(result);
  std::string text = json_text(message);
  text.pop_back();
  return absl::StrCat(text, R"(,"result":)",
                      std::string_view(reinterpret_cast<const char*>(spelt.data()), spelt.size()), "}");
}

}  // namespace

Json spelt_result(std::string_view json) { return Json::binary({json.begin(), json.end()}); }

bool Transport::read_more(std::string& to, size_t most) const {
  const size_t size = to.size();
  to.resize(size + most);
  to.resize(size + channel_.read(std::span(to).subspan(size)));
  return to.size() > size;
}

std::optional<std::string> Transport::read_line() {
  for (size_t end = buffer_.find('\n', taken_);; end = buffer_.find('\n')) {
    if (end != std::string::npos) {
      const size_t begin = std::exchange(taken_, end + 1);
      return absl::AsciiStrToLower(
          absl::StripAsciiWhitespace(std::string_view(buffer_).substr(begin, end - begin)));
    }
    buffer_.erase(
        0, std::max(std::exchange(taken_, 0), buffer_.size() - std::min(buffer_.size(), max_header_size)));
    if (!read_more(buffer_, header_piece_size)) return std::nullopt;
  }
}

std::optional<std::string> Transport::read_body(size_t size) {
  std::string body = buffer_.substr(taken_, size);
  taken_ += body.size();
  // The body grows as the bytes come, so a header alone takes no memory.
  while (body.size() < size) {
    if (!read_more(body, std::min<size_t>(size - body.size(), body_piece_size))) return std::nullopt;
  }
  return body;
}

std::optional<Json> Transport::read() {
  std::optional<std::string> length;
  for (bool has_header = false;;) {
    const auto line = read_line();
    if (!line) return std::nullopt;
    if (line->empty() && has_header) break;
    has_header |= !line->empty();
    // The header is sought anywhere in the line, which may start with the rest of a message that was framed
    // wrongly.
    if (const size_t at = line->rfind(length_header); at != std::string::npos)
      length = line->substr(at + length_header.size());
  }
  size_t size = 0;
  if (!length || !absl::SimpleAtoi(*length, &size))
    throw ProtocolError(ErrorCode::Parse, "the message has no valid Content-Length header");
  if (size > max_message_size)
    throw ProtocolError(ErrorCode::InvalidRequest, "the message's Content-Length is over the limit of 1 GB");
  auto body = read_body(size);
  return body ? std::optional(parse_message(without_lone_surrogates(std::move(*body)))) : std::nullopt;
}

void Transport::write(Json message) {
  message["jsonrpc"] = "2.0";
  const std::string body = serialized_message(std::move(message));
  const std::string header = fmt::format("Content-Length: {}\r\n\r\n", body.size());
  const std::scoped_lock lock(writing_);
  // A small message goes in one piece, which wakes the client once.
  if (body.size() < max_header_size) return channel_.write(header + body);
  channel_.write(header);
  channel_.write(body);
}

Json parse_message(std::string_view text) {
  try {
    Json message = Json::parse(text);
    // The parser and the destructor use no recursion, but a copy does.
    if (is_deeper(message, max_message_depth))
      throw ProtocolError(ErrorCode::InvalidRequest, "the message nests too deeply");
    return message;
  } catch (const Json::exception& error) {
    throw ProtocolError(ErrorCode::Parse, fmt::format("the message is not JSON: {:.300}", error.what()));
  }
}

}  // namespace onnx_lsp
