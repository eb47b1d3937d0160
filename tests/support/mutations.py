"""Ways to break a valid model. Each changes one node, and returns False if it does not apply to it."""

import onnx
from onnx import TensorProto, helper


def weight(graph, node, random, dtype=TensorProto.FLOAT, shape=None, data=None):
    if not node.input:
        return False
    shape = [random.choice([3, 5, 7, 11]) for _ in range(random.randrange(4))] if shape is None else shape
    tensor = graph.initializer.add(name="mutant", data_type=dtype, dims=shape)
    count = 1
    for size in shape:
        count *= size
    tensor.raw_data = bytes(count * helper.tensor_dtype_to_np_dtype(dtype).itemsize) if data is None else data
    node.input[random.randrange(len(node.input))] = "mutant"


def undefined_value(graph, node, random):
    if not any(node.input):
        return False
    node.input[random.choice([at for at, name in enumerate(node.input) if name])] += "_x"


def redefined_value(graph, node, random):
    if not any(node.input) or not node.output:
        return False
    copy = graph.node.add(op_type="Identity", name="mutant", input=node.output[:1])
    copy.output.append(next(name for name in node.input if name))
    return copy


def out_of_order(graph, node, random):
    moved = onnx.NodeProto.FromString(node.SerializeToString())
    graph.node.remove(node)
    graph.node.insert(0, moved)
    return graph.node[0]


def cycle(graph, node, random):
    if not node.input:
        return False
    node.input[0] = node.output[0]


def duplicate_name(graph, node, random):
    if node == graph.node[0]:
        return False
    node.name = graph.node[0].name


def unknown_operator(graph, node, random):
    node.op_type += "x"


def other_operator(graph, node, random):
    node.op_type = random.choice(["Upsample", "RMSNormalization", "Gemm", "Concat", "Not", "Conv", "Add", "Gather"])


def unknown_domain(graph, node, random):
    node.domain = "not.imported"


def extra_input(graph, node, random):
    node.input.extend([graph.input[0].name if graph.input else ""] * random.choice([1, 6]))


def missing_input(graph, node, random):
    del node.input[-1:]


def extra_output(graph, node, random):
    node.output.append("mutant")


def unknown_attribute(graph, node, random):
    node.attribute.append(helper.make_attribute(random.choice(["axes", "split", "pads", "colour"]), [1]))


def missing_attribute(graph, node, random):
    if not node.attribute:
        return False
    del node.attribute[random.randrange(len(node.attribute))]


def change_attribute(node, random, change):
    plain = [each for each in node.attribute if each.type in (each.INT, each.INTS, each.FLOAT, each.STRING)]
    if not plain:
        return False
    chosen = random.choice(plain)
    chosen.CopyFrom(helper.make_attribute(chosen.name, change(helper.get_attribute_value(chosen))))


def attribute_type(graph, node, random):
    return change_attribute(node, random, lambda value: 1.5 if isinstance(value, (int, bytes)) else "x")


def attribute_value(graph, node, random):
    wrong = {int: random.choice([-9, 9, 77]), bytes: "wrong", float: -1.0}
    return change_attribute(node, random, lambda value: wrong.get(type(value)) or [*value, 9][random.randrange(2) :])


def wrong_type(graph, node, random):
    return weight(graph, node, random, random.choice([TensorProto.INT8, TensorProto.BOOL, TensorProto.DOUBLE]), [1])


def wrong_shape(graph, node, random):
    return weight(graph, node, random)


def short_data(graph, node, random):
    if node.op_type != "Constant" or not node.attribute[0].t.raw_data:
        return False
    node.attribute[0].t.dims.append(3)


def wrong_declaration(graph, node, random):
    declared = next((each for each in graph.output if each.name == node.output[0]), None)
    declared = declared or graph.value_info.add(name=node.output[0])
    dtype = random.choice([TensorProto.FLOAT, TensorProto.INT16])
    declared.type.CopyFrom(helper.make_tensor_type_proto(dtype, [13] * random.choice([1, 2, 3, 7])))


def change_body(node, random, change):
    bodies = [each.g for each in node.attribute if each.g.node]
    return change(random.choice(bodies)) if bodies else False


def shadowing(graph, node, random):
    def shadow(body):
        body.node.add(op_type="Identity", input=body.node[0].output[:1], output=[graph.input[0].name])

    return change_body(node, random, shadow)


def body_outputs(graph, node, random):
    return change_body(node, random, lambda body: body.output.append(body.output[0]))


def branch_type(graph, node, random):
    def retype(body):
        body.node.add(op_type="Size", input=[body.output[-1].name], output=["mutant"])
        body.output[-1].CopyFrom(helper.make_tensor_value_info("mutant", TensorProto.INT64, []))

    return node.op_type == "If" and change_body(node, random, retype)


MUTATIONS = [
    undefined_value, redefined_value, out_of_order, cycle, duplicate_name, unknown_operator, other_operator,
    unknown_domain, extra_input, missing_input, extra_output, unknown_attribute, missing_attribute, attribute_type,
    attribute_value, wrong_type, wrong_shape, short_data, wrong_declaration, shadowing, body_outputs, branch_type,
]  # fmt: skip
