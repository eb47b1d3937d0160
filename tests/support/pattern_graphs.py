"""Makes random graphs from the pattern of a rule, with a reader of rules that shares nothing with the product's."""

import ast
import math
import re
from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import helper, numpy_helper

from support.tool import ROOT

FOLDER = ROOT / "src/rules/builtin"
NUMBERS = {"inf": math.inf, "true": True, "false": False, "f32": onnx.TensorProto.FLOAT, "sqrt": math.sqrt}


@dataclass
class Statement:
    name: str
    parameters: list
    pattern: ast.expr
    # The clauses that name a part. Conditions are left to the product, which must hold to them.
    parts: dict


def as_python(text):
    text = re.sub(r"\.\.\.\w*", "rest=0", text).replace("?", "")
    return ast.parse(f"call({text})", mode="eval").body


def read_statement(text):
    name, parameters, body = re.fullmatch(r"(?:let )?(\w+)(?:\((.*?)\) =|:)(.*)", text, re.DOTALL).groups()
    body, *clauses = re.split(r"\bwhere\b", body)
    # Python wants the named clauses after the others, so each of those gets a name too.
    pieces, depth = [""], 0
    for letter in "".join(clauses):
        depth += (letter in "([") - (letter in ")]")
        pieces.append("") if letter == "," and depth == 0 else pieces.append(pieces.pop() + letter)
    named = as_python(",".join(each for each in pieces if re.match(r"\s*\w+ = ", each)))
    parts = {each.arg: each.value for each in named.keywords}
    return Statement(name, re.findall(r"\w+", parameters or ""), as_python(body.split("=>")[0]).args[0], parts)


def read_rules(stem):
    """Gives the definitions of a built-in text by name, and its rules."""
    texts = re.findall(r"(?m)^\w.*(?:\n .*)*", (FOLDER / f"{stem}.onnxrules").read_text())
    definitions = [read_statement(each) for each in texts if each.startswith("let ")]
    return {each.name: each for each in definitions}, [read_statement(each) for each in texts if each[:4] != "let "]


@dataclass
class Input:
    shape: tuple
    dtype: type = np.float32


class Either(tuple):
    """A choice that is made anew at each use."""


@dataclass
class Frame:
    statement: Statement
    # For each parameter, the caller's expression and frame.
    arguments: dict = field(default_factory=dict)
    values: dict = field(default_factory=dict)


class Value(str):
    """The name of a value of the graph."""


class Builder:
    """`example` has a value for each free variable, and by an operator's name the arguments that a pattern leaves
    open. Those of one definition are under `definition.Operator`."""

    def __init__(self, definitions, example, random, opset, prefix):
        self.definitions, self.example, self.random = definitions, example, random
        self.opset, self.prefix = opset, prefix
        self.graph = onnx.GraphProto(name="patterns")
        self.count = 0

    def build(self, statement):
        self.graph.output.add(name=self.evaluate(statement.pattern, Frame(statement)))
        return self.graph

    def fresh(self):
        self.count += 1
        return Value(f"{self.prefix}_{self.count}")

    def given(self, example):
        if isinstance(example, Either):
            return self.given(self.random.choice(example))
        if not isinstance(example, Input):
            return example
        dtype = helper.np_dtype_to_tensor_dtype(np.dtype(example.dtype))
        self.graph.input.append(helper.make_tensor_value_info(name := self.fresh(), dtype, example.shape))
        return name

    def variable(self, name, frame):
        if name not in frame.values:
            found = self.evaluate(frame.statement.parts[name], frame) if name in frame.statement.parts else None
            if found is None and name in frame.arguments:
                found = self.evaluate(*frame.arguments[name])
            frame.values[name] = self.given(self.example.get(name)) if found is None else found
        return frame.values[name]

    def evaluate(self, node, frame, output=0):
        """Gives a `Value`, numbers, a string, or None for `_`."""
        match node:
            case ast.BinOp(op=ast.BitOr()):
                choices = [node.right]
                while isinstance(node := node.left, ast.BinOp) and isinstance(node.op, ast.BitOr):
                    choices.append(node.right)
                return self.evaluate(self.random.choice([node, *choices]), frame)
            case ast.Name(id="_"):
                return None
            case ast.Name(id=name) if name not in NUMBERS:
                return self.variable(name, frame)
            case ast.List():
                return [self.evaluate(each, frame) for each in node.elts]
            case ast.Subscript():
                return self.evaluate(node.value, frame, node.slice.value)
            case ast.Call(func=ast.Name(id=name)) if name in self.definitions:
                called = self.definitions[name]
                arguments = {each: (given, frame) for each, given in zip(called.parameters, node.args)}
                return self.evaluate(called.pattern, Frame(called, arguments))
            case ast.Call() if ast.unparse(node.func) not in NUMBERS:
                return self.operation(node, frame, output)
        return eval(ast.unparse(node), dict(NUMBERS))

    def operation(self, call, frame, output):
        domain, _, op = ast.unparse(call.func).rpartition(".")
        schema = onnx.defs.get_schema(op, self.opset) if not domain else None
        roles = [each.name for each in schema.inputs] if schema else self.example["roles"]
        inputs = [self.evaluate(each, frame) for each in call.args]
        if op in ("Add", "Mul", "And", "Or", "Max", "Min"):
            self.random.shuffle(inputs)
        named = {each.arg: self.evaluate(each.value, frame) for each in call.keywords if each.arg != "rest"}
        inputs += [None] * (len(roles) - len(inputs))
        for at, role in enumerate(roles):
            inputs[at] = named.pop(role.removeprefix("constant_") if op == "Pad" else role, inputs[at])
        rest = self.example.get(f"{frame.statement.name}.{op}", self.example.get(op, {}))
        for role, example in rest.items():
            if role in roles and (inputs[roles.index(role)] is None or role == "pads"):
                inputs[roles.index(role)] = self.given(example)
            elif role not in roles and named.get(role) is None:
                named[role] = self.given(example)
        results = [self.fresh() for _ in range(named.get("num_outputs") or 1 + output)]
        names = [self.operand(each, schema, at) for at, each in enumerate(inputs)]
        while not names[-1]:
            names.pop()
        named = {role: each for role, each in named.items() if each is not None}
        self.graph.node.append(helper.make_node(op, names, results, domain=domain, **named))
        return results[output]

    def operand(self, given, schema, position):
        if given is None or isinstance(given, Value):
            return given or ""
        takes_floats = not schema or "tensor(float)" in schema.inputs[min(position, len(schema.inputs) - 1)].types
        dtype = np.bool_ if isinstance(given, bool) else np.float32 if takes_floats else np.int64
        tensor = numpy_helper.from_array(np.asarray(given, dtype), name := self.fresh())
        if self.random.random() < 0.5:
            self.graph.initializer.append(tensor)
        else:
            self.graph.node.append(helper.make_node("Constant", [], [name], value=tensor))
        return name
