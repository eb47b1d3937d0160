"""Builds networks that are larger or plainer than those of the corpus."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from support.tool import HEADER


def layers(count, changed=None):
    """A text of `count` named layers. `changed` maps a layer's number to a replacement in its lines."""
    weights, nodes = [], []
    for at in range(count):
        weights.append(f"float[4, 4] w{at} = {{{', '.join([f'{at}.5'] * 16)}}}")
        lines = f"""
          ["/layers.{at}/proj/MatMul"] p{at} = MatMul (x{at}, w{at})
          ["/layers.{at}/Constant"] k{at} = Constant <value = float {{2.0}}> ()
          ["/layers.{at}/Mul"] m{at} = Mul (p{at}, k{at})
          ["/layers.{at}/Add"] a{at} = Add (m{at}, near)
          ["/layers.{at}/Softmax"] s{at} = Softmax <axis = -1> (a{at})
          ["/layers.{at}/Add_1"] x{at + 1} = Add (x{at}, s{at})"""
        nodes.append(lines.replace(*changed[at]) if at in (changed or {}) else lines)
    return (
        f"{HEADER}net (float[n, 4] x0, float[n, 4] mask) => (float[n, 4] y) <{', '.join(weights)}> {{\n"
        f'near = Neg (mask)\n["/Abs"] far = Abs (mask)\nboth = Add (near, far)'
        f"{''.join(nodes)}\ny = Add (x{count}, both)\n}}"
    )


def unnamed_resnet(stages=4, blocks=18):
    """A residual network of about 500 nodes, which has no names to fold it by."""
    nodes, weights = [], []

    def add(op, *inputs, **attributes):
        nodes.append(helper.make_node(op, inputs, [str(len(nodes))], **attributes))
        return nodes[-1].output[0]

    def weight(*shape):
        weights.append(numpy_helper.from_array(np.full(shape, 0.01, np.float32), f"w{len(weights)}"))
        return weights[-1].name

    def conv(x, stride=1):
        x = add("Conv", x, weight(2, 2, 3, 3), pads=[1] * 4, strides=[stride] * 2)
        return add("BatchNormalization", x, *(weight(2) for _ in range(4)))

    x = "image"
    for _ in range(stages):
        x = add("Relu", conv(x, 2))
        for _ in range(blocks):
            x = add("Relu", add("Add", x, conv(add("Relu", conv(x)))))
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 2, "height", "width"])
    graph = helper.make_graph(nodes, "resnet", [image], [helper.make_empty_tensor_value_info(x)], weights)
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])


def stumps(count, threshold_at_5000=0.5):
    """A classifier of `count` trees, each of one split and two leaves."""
    values = [0.5, 0.0, 0.0] * count
    if len(values) > 5000:
        values[5000] = threshold_at_5000
    node = helper.make_node(
        "TreeEnsembleClassifier",
        ["x"],
        ["label", "scores"],
        domain="ai.onnx.ml",
        classlabels_strings=["no", "yes", "maybe"],
        nodes_treeids=[tree for tree in range(count) for _ in range(3)],
        nodes_nodeids=[0, 1, 2] * count,
        nodes_featureids=[1, 0, 0] * count,
        nodes_modes=["BRANCH_LEQ", "LEAF", "LEAF"] * count,
        nodes_values=values,
        nodes_truenodeids=[1, 0, 0] * count,
        nodes_falsenodeids=[2, 0, 0] * count,
        class_treeids=[tree for tree in range(count) for _ in range(2)],
        class_nodeids=[1, 2] * count,
        class_ids=[0, 1] * count,
        class_weights=[0.25, 0.75] * count,
    )
    outputs = [
        helper.make_tensor_value_info("label", TensorProto.STRING, ["n"]),
        helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["n", 3]),
    ]
    graph = helper.make_graph(
        [node], "forest", [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", 2])], outputs
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", 3)]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets)


def decoder(count=24, past="past_key_values.{at}.{part}", present="present.{at}.{part}", batch="batch_size"):
    """A text of a decoder with a cache for each of `count` layers, of 2 heads of 8 floats."""
    inputs, outputs, nodes = [f"float[{batch}, 2, sequence_length, 8] x0"], [f"x{count}"], []
    for at in range(count):
        scope = f"/layers.{at}/attention"
        for part in ("key", "value"):
            number = 2 * at + (part == "value")
            old, new = (each.format(at=at, part=part, number=number) for each in (past, present))
            inputs.append(f'float[{batch}, 2, past_sequence_length, 8] "{old}"')
            outputs.append(f'"{new}"')
            nodes.append(f'["{scope}/{part}"] "{new}" = Concat <axis = 2> ("{old}", x{at})')
        nodes.append(f"""["{scope}/Transpose"] t{at} = Transpose <perm = [0, 1, 3, 2]> ({outputs[-2]})
          ["{scope}/MatMul"] s{at} = MatMul (x{at}, t{at})
          ["{scope}/Softmax"] p{at} = Softmax (s{at})
          ["{scope}/MatMul_1"] x{at + 1} = MatMul (p{at}, {outputs[-1]})""")
    body = "\n".join(nodes)
    return f"{HEADER}decoder ({', '.join(inputs)}) => ({', '.join(outputs)}) {{\n{body}\n}}"
