(identifier) @variable
(string) @string
[(comment) (log) (prompt)] @comment
[(number) (numbers) (non_finite)] @number
[(element_type) (attribute_type)] @type.builtin
(compound_type constructor: _ @type.builtin)
(symbol) @constant
[(operator) (quoted_operator)] @function.call
(graph name: _ @function)
(function name: _ @function)
(label [(identifier) (string)] @label)
(entry key: (identifier) @property)
(attribute name: _ @property)
(reference) @variable.parameter
(inputs (string) @variable)
(outputs (string) @variable)
(value name: _ @variable)
["=" "=>"] @operator
["(" ")" "[" "]" "{" "}" "<" ">"] @punctuation.bracket
["," ":"] @punctuation.delimiter
