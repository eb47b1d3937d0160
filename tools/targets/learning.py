"""Explains a target's answers about one operator by a few conditions in the language of rules.

A refusal is explained by a set of traits that no node which was taken has all of. What no answer contradicts is
left allowed, since a wrong error is worse than a missing one.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import onnx
from onnx import AttributeProto, TensorProto, helper

from targets.models import dtype_of
from targets.probes import OLDEST_OPSET, Probe

# The kinds of trait, from the likeliest cause of a refusal to the least.
DTYPE, OPSET, FORM, ATTRIBUTE, RANK = range(5)
MOST_TRAITS = 3


class Trait(NamedTuple):
    kind: int
    # The condition that holds for a node without the trait. That of a dtype is made from the next two fields.
    opposite: str
    role: str = ""
    dtype: int = 0


def dtype_name(dtype: int) -> str:
    name = str(TensorProto.DataType.Name(dtype)).lower()
    for long, short in {"float": "f", "double": "f64", "uint": "u", "int": "i", "complex": "c"}.items():
        name = name.replace(long, short)
    return "f32" if name == "f" else name


HISTORIES = defaultdict(list)
for schema in onnx.defs.get_all_schemas_with_history():
    if not schema.domain:
        HISTORIES[schema.name].append(schema)


def value_traits(probe: Probe) -> Iterator[Trait]:
    types = {each.name: each.type for each in probe.declared + probe.outputs}
    seen = set()
    for formal, names in ((probe.schema.inputs, probe.node.input), (probe.schema.outputs, probe.node.output)):
        for parameter, name in zip(formal, itertools.chain(names, itertools.repeat(""))):
            role = parameter.name
            if parameter.option == parameter.option.Optional:
                yield Trait(FORM, f"not given({role})" if name else f"given({role})")
            if not name:
                continue
            array = probe.arrays.get(name)
            dtype = dtype_of(array) if array is not None else types[name].tensor_type.elem_type
            if parameter.type_str not in seen and not parameter.type_str.startswith("tensor("):
                yield Trait(DTYPE, "", role, dtype) if dtype else Trait(DTYPE, f"tensor({role})")
            if parameter.option != parameter.option.Optional:
                seen.add(parameter.type_str)
            if array is None:
                continue
            yield Trait(RANK, f"rank({role}) != {array.ndim}")
            if array.size == 0:
                yield Trait(FORM, f"not 0 in shape({role})")
            if name != names[0]:
                yield Trait(FORM, f"not constant({role})" if name in probe.constants else f"constant({role})")
            elif probe.is_dynamic:
                yield Trait(FORM, f"fixed({role})")


def attribute_traits(probe: Probe) -> Iterator[Trait]:
    given = {each.name: each for each in probe.node.attribute}
    for name, declared in probe.schema.attributes.items():
        attribute = given.get(name, declared.default_value)
        value = helper.get_attribute_value(attribute) if attribute.type else None
        if value is None and not declared.required:
            yield Trait(RANK, f"given({name})")
        if name == "to" or value is None:
            continue
        if name in given and not declared.required and not declared.default_value.type:
            yield Trait(ATTRIBUTE, f"not given({name})")
        if attribute.type == AttributeProto.STRING:
            yield Trait(ATTRIBUTE, f'{name} != "{value.decode()}"')
        elif attribute.type == AttributeProto.INT and "axis" not in name:
            yield Trait(ATTRIBUTE, f"{name} != {value}")
        elif attribute.type == AttributeProto.INT and value < 0:
            yield Trait(RANK, f"{name} >= 0")
        elif name in ("dilations", "strides", "pads", "output_padding"):
            plain = int(name in ("dilations", "strides"))
            yield from [Trait(ATTRIBUTE, f"{name} == {plain}")] if set(value) - {plain} else []


def traits_of(probe: Probe) -> frozenset[Trait]:
    if probe.schema is None or any(each.HasField("g") for each in probe.node.attribute):
        return frozenset()
    first, *later = sorted(each.since_version for each in HISTORIES[probe.node.op_type])
    # A target may refuse a model below this opset, whatever its operators are.
    versions = {*later, *[OLDEST_OPSET] * (first < OLDEST_OPSET)}
    opsets = (Trait(OPSET, f"opset >= {each}" if probe.opset < each else f"opset < {each}") for each in versions)
    return frozenset([*opsets, *value_traits(probe), *attribute_traits(probe)])


def causes(taken: list[frozenset[Trait]], refused: list[frozenset[Trait]]) -> list[frozenset[Trait]]:
    """Covers the refusals greedily, with the sets that explain most and are the likeliest."""
    # Each trait has a bit for each node, with those that were taken first.
    bits: dict[Trait, int] = defaultdict(int)
    for at, traits in enumerate(taken + refused):
        for each in traits:
            bits[each] |= 1 << at
    of_taken = (1 << len(taken)) - 1
    candidates: dict[tuple[Trait, ...], int] = {}
    for traits in refused:
        for size in range(1, MOST_TRAITS + 1):
            for some in itertools.combinations(sorted(traits), size):
                covered = bits[some[0]] & bits[some[len(some) // 2]] & bits[some[-1]]
                if not covered & of_taken:
                    candidates[some] = covered
    found, left = [], ((1 << len(refused)) - 1) << len(taken)
    while candidates := {some: covered for some, covered in candidates.items() if covered & left}:
        best = max(
            candidates,
            key=lambda some: (
                (candidates[some] & left).bit_count(),
                -len(some),
                -sum(each.kind for each in some),
                some,
            ),
        )
        covered = candidates[best]
        # Where other traits would explain these refusals as well, the cause is not known, and all must be there.
        rivals = [some for some, own in candidates.items() if own == covered and len(some) == len(best)]
        is_plain = all(each.kind <= OPSET for each in best)
        found.append(frozenset(best if is_plain else itertools.chain(*rivals)))
        left &= ~covered
    return found


def clauses_of(found: list[frozenset[Trait]]) -> list[str]:
    """Joins the causes that differ only in one dtype."""
    groups: dict[tuple[frozenset[Trait], str], list[int]] = defaultdict(list)
    for traits in found:
        typed = max((each for each in traits if each.dtype), default=Trait(DTYPE, ""))
        groups[traits - {typed}, typed.role] += [typed.dtype] * (typed.dtype != 0)

    def spelt(role: str, dtypes: list[int]) -> str:
        names = list(map(dtype_name, sorted(set(dtypes))))
        return f"dtype({role}) != {names[0]}" if len(names) == 1 else f"not dtype({role}) in [{', '.join(names)}]"

    clauses = []
    for (others, role), dtypes in groups.items():
        parts = [each.opposite or spelt(each.role, [each.dtype]) for each in sorted(others)]
        # Of several bounds on one side of the opset, the widest says all.
        for side, widest in (("opset >= ", min), ("opset < ", max)):
            if bounds := [int(each.removeprefix(side)) for each in parts if each.startswith(side)]:
                parts = [f"{side}{widest(bounds)}", *(each for each in parts if not each.startswith(side))]
        clauses.append(" or ".join([spelt(role, dtypes), *parts] if dtypes else parts))
    return sorted(clauses, key=lambda each: (each.count(" or "), each))


def conditions_of(answers: list[tuple[Probe, bool]]) -> list[str] | None:
    """Gives None for an operator of which no node was taken."""
    taken = {traits_of(probe) for probe, is_taken in answers if is_taken}
    refused = {traits_of(probe) for probe, is_taken in answers if not is_taken} - taken
    return clauses_of(causes(sorted(taken, key=sorted), sorted(refused, key=sorted))) if taken else None
