"""Random models that fill every field of onnx.proto, by its descriptors. They need not be valid."""

import struct

import onnx
from onnx import AttributeProto, TensorProto

NAMES = [
    "",
    "a b",
    'q"\\',
    "float",
    "nan",
    "seq",
    "1x",
    "é𝒳",
    "line\nend",
    "cr\r\n",
    "\0\x1b",
    "\u2028",
    "#c",
    "\\x41",
    "a.b",
]
TYPED = {1: "float_data", 7: "int64_data", 8: "string_data", 11: "double_data", 12: "uint64_data", 13: "uint64_data"}
TYPED |= {14: "float_data", 15: "double_data"}
VALUE_FIELDS = dict(
    FLOAT="f", INT="i", STRING="s", TENSOR="t", GRAPH="g", SPARSE_TENSOR="sparse_tensor", TYPE_PROTO="tp",
    FLOATS="floats", INTS="ints", STRINGS="strings", TENSORS="tensors", GRAPHS="graphs",
    SPARSE_TENSORS="sparse_tensors", TYPE_PROTOS="type_protos",
)  # fmt: skip


class Filler:
    def __init__(self, random):
        self.random, self.count, self.filled = random, 0, set()

    def name(self):
        self.count += 1
        return self.random.choice([*NAMES, *["v"] * 8]) + str(self.count)

    def scalar(self, field):
        choice = self.random.choice
        if field.type == field.TYPE_STRING:
            return choice([self.name(), choice(NAMES)])
        if field.type == field.TYPE_BYTES:
            return choice([self.name().encode(), self.random.randbytes(choice([0, 5]))])
        if field.type == field.TYPE_ENUM:
            return 0
        if field.name in ("elem_type", "key_type"):
            return self.random.randrange(28)
        bits = 31 if field.type == field.TYPE_INT32 else 63
        return choice([0, 1, 7, 2**bits - 1] + ([] if field.type == field.TYPE_UINT64 else [-1, -(2**bits)]))

    def add_float(self, message, field):
        """By its bits, since Python would change those of a NaN."""
        narrow = [
            0x80000000,
            0x7FC00000,
            0xFFC00000,
            0x7F800001,
            0xFFC01234,
            0x7F800000,
            1,
            self.random.getrandbits(32),
        ]
        wide = [1 << 63, 0x7FF8 << 48, (0xFFF0 << 48) + 5, 1, self.random.getrandbits(64)]
        is_wide = field.type == field.TYPE_DOUBLE
        data = struct.pack("<Q" if is_wide else "<I", self.random.choice(wide if is_wide else narrow))
        message.MergeFromString(bytes([field.number << 3 | (1 if is_wide else 5)]) + data)

    def fill_field(self, message, name, depth, count=None):
        field = message.DESCRIPTOR.fields_by_name[name]
        self.filled.add(field.full_name)
        value = getattr(message, name)
        for _ in range(1 if not field.is_repeated else self.random.randrange(3) if count is None else count):
            if field.message_type:
                self.fill(value.add() if field.is_repeated else value, depth + 1)
            elif field.type in (field.TYPE_FLOAT, field.TYPE_DOUBLE):
                self.add_float(message, field)
            elif field.is_repeated:
                value.append(self.scalar(field))
            else:
                setattr(message, name, self.scalar(field))

    def tensor(self, tensor, depth):
        tensor.data_type = self.random.choice([1, 1, 7, *range(1, 27)])
        count = self.random.choice([0, 1, 4, 4, 600])
        tensor.dims.extend([count])
        how = self.random.randrange(10)
        if how == 0:
            tensor.data_location = TensorProto.EXTERNAL
            tensor.external_data.add(key="location", value="weights.bin")
            self.filled |= {"onnx.TensorProto.external_data"}
        elif how < 5:
            tensor.raw_data = self.random.randbytes(count * 16 if how > 1 else 3)
            self.filled |= {"onnx.TensorProto.raw_data"}
        else:
            self.fill_field(tensor, TYPED.get(tensor.data_type, "int32_data"), depth, count)
        self.filled |= {"onnx.TensorProto.dims", "onnx.TensorProto.data_type"}
        return ["segment", "name", "doc_string", "metadata_props"] + (["data_location"] if how > 0 else [])

    def attribute(self, attribute, depth):
        kind = self.random.choice([each for each in VALUE_FIELDS if depth < 5 or "GRAPH" not in each])
        attribute.type = getattr(AttributeProto, kind)
        self.filled |= {"onnx.AttributeProto.type"}
        if self.random.random() < 0.1:
            attribute.ref_attr_name = self.name()
            self.filled |= {"onnx.AttributeProto.ref_attr_name"}
        else:
            self.fill_field(attribute, VALUE_FIELDS[kind], depth)
        return ["name", "doc_string"]

    def fill(self, message, depth=0):
        message.SetInParent()
        names = [field.name for field in message.DESCRIPTOR.fields]
        if isinstance(message, TensorProto):
            names = self.tensor(message, depth)
        if isinstance(message, AttributeProto):
            names = self.attribute(message, depth)
        self.random.shuffle(names)
        for name in names:
            if name in ("graph", "values", "indices") or self.random.random() < (0.7 if depth < 9 else 0.15):
                self.fill_field(message, name, depth)
        if self.random.random() < 0.1:
            message.MergeFromString(b"\xc0\x3e\x07")  # Field 1000, which no message has.
        return message

    def model(self):
        model = self.fill(onnx.ModelProto())
        # It is how a binary is told from a text.
        model.ir_version = self.random.choice([0, 3, 10])
        return model


def all_fields(descriptor=onnx.ModelProto.DESCRIPTOR, found=None):
    found = set() if found is None else found
    for field in descriptor.fields:
        if field.full_name not in found:
            found.add(field.full_name)
            if field.message_type:
                all_fields(field.message_type, found)
    return found
