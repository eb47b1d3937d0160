"""Random graphs of shape-changing operators, grown one step at a time under ONNX Runtime."""

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

onnxruntime.set_default_logger_severity(4)
INT64_MAX = 2**63 - 1


class RandomGraph:
    def __init__(self, random):
        self.random = random
        self.opset = random.choice([13, 18, 21])
        self.dims = [random.choice(["a", "b", "c", "a", "b", 2, 3]) for _ in range(random.choice([2, 3, 4, 4]))]
        self.sizes = {name: random.randint(5, 12) for name in "abc"}
        self.nodes, self.constants = [], []
        # Each pool, with the room that its window needs: ONNX Runtime runs some that the spec does not.
        self.pools = []
        self.tensors = ["x"]
        self.shapes = {"x": self.input(self.sizes).shape}

    def input(self, sizes):
        return np.ones([sizes.get(dim, dim) for dim in self.dims], np.float32)

    def model(self):
        inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, self.dims)]
        outputs = [helper.make_empty_tensor_value_info(name) for node in self.nodes for name in node.output]
        graph = helper.make_graph(self.nodes, "random", inputs, outputs, self.constants)
        return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", self.opset)])

    def session(self):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        return onnxruntime.InferenceSession(self.model().SerializeToString(), options)

    def run(self, sizes, session=None):
        """Every value, or None if the graph does not run at these sizes."""
        try:
            session = session or self.session()
            values = dict(
                zip((each.name for each in session.get_outputs()), session.run(None, {"x": self.input(sizes)}))
            )
        except Exception:
            return None
        values["x"] = self.input(sizes)
        return values if all(min(values[name].shape[2:]) >= room for name, room in self.pools) else None

    def grow(self, steps):
        for _ in range(steps):
            before = list(self.nodes), list(self.constants), list(self.pools)
            x = self.random.choice(self.tensors[-3:])
            step = self.random.choice([name for name in dir(self) if name.startswith("step_")])
            result = getattr(self, step)(x, len(self.shapes[x]))
            values = self.run(self.sizes) if result else None
            if values and 0 < values[result].size < 20000 and 0 < values[result].ndim < 6:
                self.tensors.append(result)
                self.shapes[result] = values[result].shape
            else:
                self.nodes, self.constants, self.pools = before
        return self

    def add(self, op, *inputs, outputs=1, **attributes):
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        results = [f"v{len(self.nodes)}_{position}" for position in range(outputs)]
        self.nodes.append(helper.make_node(op, names, results, **attributes))
        return self.random.choice(results)

    def constant(self, value):
        array = np.array(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, f"k{len(self.constants)}"))
        return self.constants[-1].name

    def axis(self, rank):
        return self.random.randrange(-rank, rank)

    def dim(self, x, axis):
        return self.add("Gather", self.add("Shape", x), [axis])

    def size(self):
        """A one-element tensor computed from some size, as exporters compute them."""
        pick = self.random.choice
        source = pick(self.tensors)
        size = self.dim(source, self.axis(len(self.shapes[source])))
        for _ in range(pick([0, 1, 1, 2])):
            op = pick(["Add", "Sub", "Div", "Div", "Mod", "Mul", "Min", "Max", "Neg", "float"])
            if op == "float":
                real = self.add("Cast", size, to=TensorProto.FLOAT)
                real = self.add(pick(["Mul", "Div"]), real, [pick([0.5, 2.0, 3.0, 1.5, 0.7, 1 / 3, 0.1])])
                size = self.add("Cast", self.add(pick(["Floor", "Ceil", "Identity"]), real), to=TensorProto.INT64)
            else:
                size = self.add(op, size) if op == "Neg" else self.add(op, size, [pick([1, 2, 3, -2])])
        return size

    def bound(self):
        fixed = [0, 0, 1, 2, 5, -1, -2, -7, INT64_MAX, -INT64_MAX, 2**31 - 1]
        return self.size() if self.random.random() < 0.35 else [self.random.choice(fixed)]

    def step_slice(self, x, rank):
        return self.add(
            "Slice", x, self.bound(), self.bound(), [self.axis(rank)], [self.random.choice([1, 1, 2, 3, -1, -2])]
        )

    step_slice_again = step_slice

    def step_reshape(self, x, rank):
        axes = self.random.sample(range(rank), self.random.randint(0, rank))
        parts = [self.random.choice([self.dim(x, axis), self.dim(x, axis), [0], [1], [2]]) for axis in axes]
        if len(axes) < rank or self.random.random() < 0.3:
            parts.insert(self.random.randint(0, len(parts)), [-1])
        return self.add("Reshape", x, self.add("Concat", *parts, axis=0))

    def step_transpose(self, x, rank):
        return self.add("Transpose", x, perm=self.random.sample(range(rank), rank))

    def step_concat(self, x, rank):
        return self.add("Concat", x, self.random.choice(self.tensors), axis=self.axis(rank))

    def step_broadcast(self, x, rank):
        return self.add("Add", x, self.random.choice(self.tensors))

    def step_matmul(self, x, rank):
        other = self.add("Transpose", x, perm=[*range(rank - 2), rank - 1, rank - 2]) if rank > 1 else x
        return self.add("MatMul", x, self.random.choice([other, *self.tensors]))

    def step_expand(self, x, rank):
        return self.add("Expand", self.add("Unsqueeze", x, [-1]), self.size())

    def step_tile(self, x, rank):
        return self.add("Tile", x, self.add("Concat", *([[1]] * (rank - 1)), self.size(), axis=0))

    def step_pad(self, x, rank):
        pads = [[self.random.choice([0, 0, 1, 2, -1])] for _ in range(2 * rank - 1)]
        return self.add("Pad", x, self.add("Concat", *pads, self.size(), axis=0))

    def step_split(self, x, rank):
        count = self.random.randint(2, 3)
        return self.add(
            "Split", x, outputs=count, axis=self.axis(rank), num_outputs=count if self.opset >= 18 else None
        )

    def step_flatten(self, x, rank):
        return self.add("Flatten", x, axis=self.axis(rank))

    def step_squeeze(self, x, rank):
        return self.add("Squeeze", x, *self.random.choice([[], [[self.axis(rank)]]]))

    def step_reduce(self, x, rank):
        # ONNX Runtime ignores a negative axis when the input is empty.
        return self.add("ReduceSum", x, [self.axis(rank) % rank], keepdims=self.random.randint(0, 1))

    def step_range(self, x, rank):
        start, limit = (
            self.add("Squeeze", each, [0]) for each in (self.random.choice([[0], [2], self.size()]), self.size())
        )
        return self.add(
            "Cast", self.add("Range", start, limit, self.random.choice([1, 2, -1, -3])), to=TensorProto.FLOAT
        )

    def step_top_k(self, x, rank):
        # Padded, because ONNX Runtime divides by zero on an empty input.
        self.add("TopK", self.add("Pad", x, [0] * rank + [1] * rank), self.size(), outputs=2, axis=self.axis(rank))
        return self.nodes[-1].output[0]

    def step_resize(self, x, rank):
        return self.add(
            "Resize", x, "", [self.random.choice([1.0, 1.0, 2.0, 0.5, 1.5, 0.6, 1 / 3]) for _ in range(rank)]
        )

    def step_sequence(self, x, rank):
        axis = self.axis(rank)
        pieces = self.add("SplitToSequence", x, *self.random.choice([[], [2]]), axis=axis)
        return self.add("ConcatFromSequence", pieces, axis=axis, new_axis=self.random.randint(0, 1))

    def window(self, rank, kernel):
        pick = self.random.choice
        padding = {"pads": [self.random.randrange(kernel) for _ in range(2)] * (rank - 2)}
        if rank == 4:
            padding["pads"].sort()
        padding = pick([padding, padding, {"auto_pad": pick(["SAME_UPPER", "SAME_LOWER", "VALID"])}])
        return {"kernel_shape": [kernel] * (rank - 2), "strides": [pick([1, 2, 3])] * (rank - 2), **padding}

    def step_conv(self, x, rank):
        if rank not in (3, 4):
            return None
        kernel = self.random.randint(1, 4)
        window = self.window(rank, kernel)
        dilations = [self.random.choice([1, 2]) if "pads" in window else 1] * (rank - 2)
        one_channel = self.add("ReduceSum", x, [1])
        weight = np.ones([1, 1] + [kernel] * (rank - 2))
        return self.add(
            self.random.choice(["Conv", "ConvTranspose"]), one_channel, weight, dilations=dilations, **window
        )

    def step_pool(self, x, rank):
        if rank not in (3, 4):
            return None
        kernel = self.random.randint(1, 4)
        window = self.window(rank, kernel)
        self.pools.append((x, kernel))
        ceil_mode = self.random.randint(0, 1) if "pads" in window else 0
        return self.add(self.random.choice(["MaxPool", "AveragePool"]), x, ceil_mode=ceil_mode, **window)
