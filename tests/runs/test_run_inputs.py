"""The inputs of a run: those that are given, and those that are made up."""

import io
import zipfile

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper
from support.tool import ran, run, with_header

TWO = with_header("g (float[n, 2] x, int64[n] k) => (y, z) { y = Neg (x) z = Neg (k) }")
X, K = np.arange(6, dtype=np.float32).reshape(3, 2), np.array([7, 8, 9])


def write_folder(folder):
    (folder / "test_data_set_0").mkdir()
    for position, array in enumerate((X, K)):
        onnx.save_tensor(numpy_helper.from_array(array), folder / f"test_data_set_0/input_{position}.pb")
    return ["--inputs", folder]


FORMS = {
    "literals": lambda _: ["--input", "x=[[0, 1], [2, 3],\r\n\t[4, 5.0]]", "--input", "k=[7,8,9]"],
    "npy": lambda at: (
        np.save(at / "x.npy", np.asfortranarray(X))
        or np.save(at / "k.npy", K)
        or ["--input", f"x={at}/x.npy", "--input", f"k={at}/k.npy"]
    ),
    "a folder of npy": lambda at: np.save(at / "x.npy", X) or np.save(at / "k.npy", K) or ["--inputs", at],
    "npz": lambda at: np.savez(at / "all.npz", k=K, x=X) or ["--inputs", at / "all.npz"],
    "packed npz without names": lambda at: np.savez_compressed(at / "all.npz", X, K) or ["--inputs", at / "all.npz"],
    "a test's folder": write_folder,
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_inputs(form, tmp_path):
    found = ran(TWO, *FORMS[form](tmp_path), "--save", tmp_path / "out")
    assert found["made_up"] == [] and found["sizes"] == {"n": 3}
    assert np.array_equal(np.load(tmp_path / "out/y.npy"), -X) and np.array_equal(np.load(tmp_path / "out/z.npy"), -K)


def test_the_rest_is_made_up_to_fit_and_from_the_seed():
    found = ran(TWO, "--input", "k=[1, 2, 3, 4, 5]")
    assert found["values"]["x"]["shape"] == [5, 2] and [each["name"] for each in found["made_up"]] == ["x"]
    means = [ran(TWO, "--seed", seed)["values"]["x"]["mean"] for seed in (1, 1, 2)]
    assert means[0] == means[1] != means[2]
    assert (
        ran(TWO, "--shape", "x=4,2", "--input", "k=7")["values"]["z"] | {"shape": [4], "min": -7}
        == ran(TWO, "--dim", "n=4", "--input", "k=[7,7,7,7]")["values"]["z"]
    )


def test_sizes_are_valid_and_contents_fit_their_use():
    found = ran("""g (int64[batch, seq] ids, int64[batch, seq] attention_mask) => (y, m)
      <float[5] table = {1, 2, 3, 4, 5}, int64[3] to = {0, -1, 21}> {
        r = Reshape (ids, to) y = Gather (table, r) m = Neg (attention_mask) }""")
    assert found["sizes"] == {"batch": 1, "seq": 42}
    assert [found["values"][name][end] for name in ("ids", "attention_mask") for end in ("min", "max")] == [0, 4, 1, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--input", "xx=1"], "no input 'xx'"),
        (["--input", "other=1"], "takes 'x' FLOAT [n, 2], 'k' INT64 [n]"),
        (["--input", "x=double.npy"], "not DOUBLE [3, 2]: FLOAT cannot hold 1e+300, which is its element 1"),
        (["--inputs", "misnamed.npz"], "no input 'xx'"),
        (["--input", "x=[1, 2]"], "must be FLOAT [n, 2], not FLOAT [2]"),
        (["--input", "x=[[1, 2]]", "--input", "k=[1, 2]"], "n is 1 from 'x'"),
        (["--input", "k=[1.5]"], "an element is no INT64"),
        (["--input", "x=[[1, 2], [3]]"], "not equally long"),
        (["--input", "x=missing.npy"], "missing.npy"),
        (["--input", "x=short.npy"], "does not fit"),
        (["--input", "x=objects.npy"], "dtype"),
        (["--inputs", "short.npz"], "cannot read"),
        (["--inputs", "."], "has no input_0.pb"),
        (["--shape", "x=2,3"], "must be FLOAT [n, 2]"),
        (["--dim", "m=2"], "no dimension 'm'"),
        (["--dim", f"n={2**40}"], "over the limit"),
        (["nothing"], "no value 'nothing'"),
    ],
)
def test_a_wrong_input_says_what_was_expected(arguments, message, tmp_path):
    np.save(tmp_path / "double.npy", X.astype(np.float64) * 1e300)
    np.savez(tmp_path / "misnamed.npz", xx=X)
    np.save(tmp_path / "objects.npy", np.array([{}]))
    np.savez(tmp_path / "whole.npz", x=X)
    (tmp_path / "short.npy").write_bytes((tmp_path / "double.npy").read_bytes()[:-1])
    (tmp_path / "short.npz").write_bytes((tmp_path / "whole.npz").read_bytes()[:-30])
    assert message in run("run", "-", *arguments, stdin=TWO, code=2, cwd=tmp_path).stderr


def test_one_element_replaces_a_default_and_must_fit_its_dtype():
    assert (
        ran("g (float[2] w) => (y) <float[2] w = {1, 2}> { y = Neg (w) }", "--input", "w=5")["values"]["y"]["max"] == -5
    )
    text = with_header("g (float16 x) => (y) { y = Neg (x) }")
    assert "outside the range" in run("run", "-", "--input", "x=70000", stdin=text, code=2).stderr


def test_saved_inputs_come_back_though_their_names_make_one_file_name(tmp_path):
    text = 'g (float[2] "a/b", float[2] a_b) => (y) { y = Sub ("a/b", a_b) }'
    assert ran(text, "--save", tmp_path)["values"] == ran(text, "--inputs", tmp_path, "--seed", 1)["values"]


def run_identity(dtype, array, folder, code):
    np.save(folder / "given.npy", array)
    text = with_header(f"g ({dtype}[n] x) => (y) {{ y = Identity (x) }}")
    return run("run", "-", "--input", "x=given.npy", "--save", ".", stdin=text, cwd=folder, code=code)


@pytest.mark.parametrize(
    ("dtype", "array", "expected"),
    [
        ("float", np.float64([0.1, -np.inf]), np.float32([0.1, -np.inf])),
        ("float16", np.float32([0.1, 65504]), np.float16([0.1, 65504])),
        ("double", np.float32([0.5]), np.float64([0.5])),
        ("int64", np.int32([-(2**31), 7]), np.int64([-(2**31), 7])),
        ("int32", np.int64([2**31 - 1]), np.int32([2**31 - 1])),
        ("uint64", np.int64([2**53 + 1]), np.uint64([2**53 + 1])),
        ("int64", np.float64([-3, 2**60]), np.int64([-3, 2**60])),
        ("int64", np.array([True, False]), np.int64([1, 0])),
        ("bool", np.int64([1, 0]), np.array([True, False])),
        ("float", np.int64([2**24]), np.float32([2**24])),
    ],
)
def test_an_array_of_another_dtype_is_taken_where_it_fits(dtype, array, expected, tmp_path):
    assert f"to {dtype.upper()}" in run_identity(dtype, array, tmp_path, (0, 1)).stdout.decode()
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), expected, strict=True)


@pytest.mark.parametrize(
    ("dtype", "array"),
    [
        ("float16", np.float32([70000])),
        ("int32", np.int64([2**31])),
        ("uint64", np.int64([-1])),
        ("int64", np.uint64([2**63])),
        ("int64", np.float64([1.5])),
        ("int64", np.float64([np.nan])),
        ("int64", np.float64([2.0**63])),
        ("uint8", np.float32([-1])),
        ("bool", np.int64([2])),
        ("bool", np.int64([256])),
        ("float", np.int64([2**24 + 1])),
        ("double", np.int64([2**53 + 1])),
    ],
)
def test_an_array_that_does_not_fit_is_refused(dtype, array, tmp_path):
    assert f"{dtype.upper()} cannot hold" in run_identity(dtype, array, tmp_path, 2).stderr


def test_entries_that_no_input_needs_are_skipped(tmp_path):
    np.savez(path := tmp_path / "all.npz", labels=K, x=X, about=np.array([{}]), k=K, y=-X)
    found = ran(TWO, "--inputs", path, "--against", path)
    assert found["made_up"] == [] and found["values"]["y"]["differs"] is False
    assert "were skipped: 'labels', 'about'" in found["notes"][0]


def checkpoint():
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("model/data.pkl", b"\x80\x02}.")
    return packed.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("a.pt", checkpoint(), "a PyTorch file"),
        ("a.pth", b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.", "a PyTorch file"),
        ("a.safetensors", b'\x08\0\0\0\0\0\0\0{"a":{}}', "a safetensors file"),
        ("a.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "a PNG image"),
        ("a.jpg", b"\xff\xd8\xff\xe0\0\x10JFIF\0", "a JPEG image"),
        ("a.ort", None, "a model in ONNX Runtime's .ort format"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_file_of_another_kind_is_named(name, content, kind, tmp_path):
    path = tmp_path / name
    if content is None:
        options = onnxruntime.SessionOptions()
        options.optimized_model_filepath = str(path)
        onnxruntime.InferenceSession(onnx.parser.parse_model(TWO).SerializeToString(), options)
    else:
        path.write_bytes(content)
    for arguments in ([path], ["-", "--input", f"x={path}"], ["-", "--inputs", path], ["-", "--against", path]):
        assert f"is {kind}" in run("run", *arguments, stdin=TWO, code=2).stderr


@pytest.mark.parametrize("content", [None, K])
def test_an_optional_input_is_read_from_a_test_s_folder(content, tmp_path):
    (tmp_path / "input_0.pb").write_bytes(numpy_helper.from_optional(content, "o").SerializeToString())
    found = ran("g (optional(int64[3]) o) => (y) { y = OptionalHasElement (o) }", "--inputs", tmp_path)
    assert found["values"]["y"]["max"] == (content is not None)


def test_an_input_file_that_cannot_be_looked_at_is_not_made_up(tmp_path):
    arguments = write_folder(tmp_path)
    (loop := tmp_path / "test_data_set_0/input_1.pb").unlink()
    loop.symlink_to(loop.name)
    assert "input_1.pb" in run("run", "-", *arguments, stdin=TWO, code=2).stderr
