// Rules that find and replace the nodes of a model. docs/rules.md describes them.

const list = (item) => optional(seq(item, repeat(seq(",", item)), optional(",")));

// From the loosest to the tightest. They are Python's, but that `|` is the loosest of all.
const [CHOICE, CONDITIONAL, OR, AND, NOT, COMPARISON, SUM, PRODUCT, SIGN, POWER, SUFFIX] = Array.from(
  { length: 11 },
  (_, level) => level + 1,
);

module.exports = grammar({
  name: "onnxrules",

  extras: ($) => [/[\s\uFEFF\u00A0]/, $.comment],
  word: ($) => $.identifier,

  rules: {
    document: ($) => repeat(choice($.definition, $.rule)),

    definition: ($) =>
      prec.right(
        seq(
          "let",
          field("name", $.identifier),
          field("parameters", $.parameters),
          "=",
          field("pattern", $._expression),
          optional(field("clauses", $.clauses)),
        ),
      ),
    parameters: ($) => seq("(", list($.identifier), ")"),

    rule: ($) =>
      prec.right(
        seq(
          optional(seq(field("name", $.identifier), ":")),
          field("pattern", $._expression),
          optional(seq("=>", field("replacement", $._expression))),
          optional(field("clauses", $.clauses)),
        ),
      ),
    clauses: ($) => prec.right(seq("where", $._clause, repeat(seq(",", $._clause)))),
    _clause: ($) => prec.right(choice($.binding, $._expression)),
    binding: ($) => prec.right(seq(field("name", $.identifier), "=", field("value", $._expression))),

    _expression: ($) =>
      choice(
        $.identifier,
        $.number,
        $.string,
        $.list,
        $.call,
        $.index,
        $.slice,
        $.unary,
        $.binary,
        $.conditional,
        $.choice,
        $.group,
      ),
    group: ($) => seq("(", $._expression, ")"),
    list: ($) => seq("[", list(choice($._expression, $.splice)), "]"),
    splice: ($) => seq("*", $._expression),

    call: ($) => prec(SUFFIX, seq(field("name", $.identifier), field("arguments", $.arguments))),
    arguments: ($) => seq("(", list(choice($._expression, $.binding, $.optional, $.rest)), ")"),
    optional: ($) => seq($._expression, "?"),
    rest: ($) => seq("...", optional($.identifier)),

    index: ($) =>
      prec(
        SUFFIX,
        seq(
          field("list", $._expression),
          "[",
          field("at", $._expression),
          repeat(seq(",", $._expression)),
          "]",
        ),
      ),
    slice: ($) =>
      prec(
        SUFFIX,
        seq(
          field("list", $._expression),
          "[",
          optional(field("start", $._expression)),
          ":",
          optional(field("end", $._expression)),
          "]",
        ),
      ),

    unary: ($) =>
      choice(
        prec(SIGN, seq(field("operator", "-"), $._expression)),
        prec(NOT, seq(field("operator", "not"), $._expression)),
      ),
    binary: ($) => {
      const between = (operator) => seq($._expression, field("operator", operator), $._expression);
      return choice(
        prec.left(OR, between("or")),
        prec.left(AND, between("and")),
        prec.left(COMPARISON, between(choice("==", "!=", "<", "<=", ">", ">=", "in"))),
        prec.left(SUM, between(choice("+", "-"))),
        prec.left(PRODUCT, between(choice("*", "/", "//", "%"))),
        prec.right(POWER, between("**")),
      );
    },
    conditional: ($) =>
      prec.right(CONDITIONAL, seq($._expression, "if", $._expression, "else", $._expression)),
    choice: ($) => prec.left(CHOICE, seq($._expression, "|", $._expression)),

    // The dots are those of a domain, as in `com.microsoft.Gelu`, or of a weight's name.
    identifier: () => /[A-Za-z_]\w*(\.\w+)*/,
    number: () => /(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?/,
    string: () => /"[^"\r\n]*"|'[^'\r\n]*'/,
    comment: () => /#[^\r\n]*/,
  },
});
