// The tokens of ONNX text that need to look ahead.
//
// NODE_BREAK is the line end before a line that starts a node. It is produced even where the parser does
// not expect it: the parser then gives up the unfinished node, so a broken line costs that line alone.

#include "../../lexing.h"

enum Token { NODE_BREAK, STRING, LOG, PROMPT, SPACE };

static const char* const not_operators[] = {"seq", "map", "optional", "sparse_tensor", "opaque", "nan", NULL};
static const char* const header_keys[] = {
    "ir_version", "opset_import", "producer_name",  "producer_version", "domain",
    "overload",   "doc_string",   "metadata_props", "model_version",    NULL};

static bool take_string(TSLexer* lexer) {
  bool spans_lines = false;
  for (step(lexer); !take(lexer, '"'); step(lexer)) {
    if (lexer->eof(lexer)) return false;
    spans_lines |= is_line_end(lexer->lookahead);
    take(lexer, '\\');
  }
  // A quote on a later line with a name right after it opens a string: this one was never closed.
  const int32_t next = lexer->lookahead;
  return !spans_lines || !(is_letter(next) || is_digit(next) || next == '/' || next == '"' || next == '.');
}

static bool take_name(TSLexer* lexer) {
  return lexer->lookahead == '"' ? take_string(lexer)
                                 : is_letter(lexer->lookahead) && take_word(lexer).text[0];
}

/// At an opening parenthesis: whether it starts `(inputs) =>`.
static bool starts_signature(TSLexer* lexer) {
  int depth = 0;
  do {
    if (lexer->eof(lexer)) return false;
    if (lexer->lookahead == '"') {
      if (!take_string(lexer)) return false;
    } else if (lexer->lookahead == '#') {
      take_line(lexer);
    } else if (take(lexer, '=')) {
      // Only data follows `=` in a signature. Stopping here keeps an unclosed `(` from scanning the file.
      take_space(lexer);
      if (is_letter(lexer->lookahead)) return false;
    } else {
      depth += (lexer->lookahead == '(') - (lexer->lookahead == ')');
      step(lexer);
    }
  } while (depth > 0);
  for (take_space(lexer); lexer->lookahead == '#'; take_space(lexer)) take_line(lexer);
  return take_text(lexer, "=>");
}

/// Whether the line starts as `[label] a, b = Op (` or `Op <`, which nothing but a node does.
static bool starts_node(TSLexer* lexer) {
  if (take(lexer, '[')) {
    take_name(lexer);
    if (!take(lexer, ']')) return false;
    take_blanks(lexer);
  }
  if (!take_name(lexer)) return false;
  for (take_blanks(lexer); take(lexer, ','); take_blanks(lexer)) {
    take_blanks(lexer);
    take_name(lexer);
  }
  if (!take(lexer, '=')) return false;
  take_blanks(lexer);
  if (!is_letter(lexer->lookahead) || is_one_of(take_word(lexer), not_operators)) return false;
  while (take(lexer, '.') || take(lexer, ':')) take_word(lexer);
  take_blanks(lexer);
  return lexer->lookahead == '<' || (lexer->lookahead == '(' && !starts_signature(lexer));
}

/// Takes a line above the model, such as a log's. A header may start in the middle of it.
static bool scan_log(TSLexer* lexer) {
  bool at_start = true;
  bool like_signature = false;
  while (!at_line_end(lexer)) {
    lexer->mark_end(lexer);
    if (take(lexer, '<')) {
      take_blanks(lexer);
      const bool ends_line = at_line_end(lexer);
      take_space(lexer);
      if (at_start && (ends_line || lexer->lookahead == '>' || lexer->lookahead == '#')) return false;
      if (is_one_of(take_word(lexer), header_keys)) return !at_start && produce(lexer, LOG);
      if (ends_line) return produce(lexer, LOG);
    } else if (at_start && take_name(lexer)) {
      take_blanks(lexer);
      like_signature = lexer->lookahead == '(' || lexer->lookahead == '=' || lexer->lookahead == '<';
      if (take(lexer, '(')) take_blanks(lexer);
      if (like_signature && at_line_end(lexer)) return false;
    } else if (like_signature && take(lexer, '=')) {
      if (lexer->lookahead == '>') return false;
    } else if (like_signature && take(lexer, ',')) {
      take_blanks(lexer);
      if (at_line_end(lexer)) return false;
    } else if (like_signature && take(lexer, ')')) {
      lexer->mark_end(lexer);
      take_blanks(lexer);
      if (!at_line_end(lexer)) continue;
      take_space(lexer);
      return !take_text(lexer, "=>") && produce(lexer, LOG);
    } else {
      step(lexer);
    }
    at_start = false;
  }
  lexer->mark_end(lexer);
  return !at_start && produce(lexer, LOG);
}

static bool scan(TSLexer* lexer, const bool* valid) {
  const bool recovering = valid[LOG] && valid[NODE_BREAK];
  if (valid[PROMPT] && !recovering) {
    skip_space(lexer);
    if (lexer->lookahead == '>' || lexer->lookahead == '`') {
      if (valid[LOG]) return scan_log(lexer);
      if (!take_text(lexer, lexer->lookahead == '>' ? ">>>" : "```")) return false;
      take_line(lexer);
      return produce(lexer, PROMPT);
    }
    if (valid[LOG] && lexer->lookahead != '#' && lexer->lookahead != '"') return scan_log(lexer);
  }

  while (is_blank(lexer->lookahead)) lexer->advance(lexer, true);
  if (is_line_end(lexer->lookahead)) {
    // Before a string, the space is a token of its own: if we returned false, no one would scan the string.
    take_space(lexer);
    lexer->mark_end(lexer);
    if (lexer->lookahead != '"') return starts_node(lexer) && produce(lexer, NODE_BREAK);
    return produce(lexer, starts_node(lexer) ? NODE_BREAK : SPACE);
  }
  return lexer->lookahead == '"' && take_string(lexer) && produce(lexer, STRING);
}

STATELESS_SCANNER(onnxtxt)
