(identifier) @variable
(string) @string
(comment) @comment
(number) @number
(call name: (identifier) @function.call)
(definition name: (identifier) @function)
(parameters (identifier) @variable.parameter)
(rule name: (identifier) @label)
(arguments (binding name: (identifier) @property))
["let" "where" "if" "else" "and" "or" "not" "in"] @keyword
["=" "=>" "|" "?" "..." "==" "!=" "<" "<=" ">" ">=" "+" "-" "*" "/" "//" "%" "**"] @operator
["(" ")" "[" "]"] @punctuation.bracket
["," ":"] @punctuation.delimiter
