"""`--samples` in each of its forms, for `run` and for the verification of a rewrite."""

import struct
import subprocess
import zlib

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support.quantizing import convolutions, inputs_for, write_samples
from support.rewriting import as_model, attempt
from support.tool import ran, run

ROWS = np.arange(1, 31, dtype=np.float32).reshape(10, 3)


def save(folder, name, text):
    onnx.save(as_model(text), folder / name)
    return folder / name


def as_archives(folder):
    return write_samples(folder / "s", [{"x": row[None]} for row in ROWS])


def as_arrays_without_a_batch(folder):
    for at, row in enumerate(ROWS):
        np.save(folder / f"{at}.npy", row.astype(np.float64))
    (folder / "._0.npy").write_bytes(b"what macOS adds to a copy")
    return folder


def as_test_data(folder):
    for at, row in enumerate(ROWS):
        (folder / f"test_data_set_{at}").mkdir()
        onnx.save_tensor(numpy_helper.from_array(row[None]), folder / f"test_data_set_{at}/input_0.pb")
    return folder


def as_one_array(folder):
    np.save(folder / "all.npy", np.asfortranarray(ROWS))
    return folder / "all.npy"


def as_one_archive(folder):
    np.savez_compressed(folder / "all.npz", x=ROWS[:, None], labels=np.zeros(10))
    return folder / "all.npz"


@pytest.mark.parametrize(
    ("write", "worst"),
    [
        (as_archives, "9.npz"),
        (as_arrays_without_a_batch, "9.npy"),
        (as_test_data, "test_data_set_9"),
        (as_one_array, "row 9 of all.npy"),
        (as_one_archive, "row 9 of all.npz"),
    ],
)
def test_each_form_gives_the_same_comparison_and_shows_the_worst_sample(tmp_path, write, worst):
    other = save(tmp_path, "other.onnx", "g (float[n, 3] in) => (scores) { scores = Relu (in) }")
    own = "g (float[n, 3] x) => (y) <float top = {26}> { y = Min (x, top) }"
    (tmp_path / "data").mkdir()
    found = ran(own, "--samples", write(tmp_path / "data"), "--against", other)
    (output,) = found["samples"].pop("outputs")
    assert found["samples"] == {"count": 10, "ran": 10, "differing": 2, "shown": worst}
    assert found["values"]["x"]["max"] == 30
    capped = np.minimum(ROWS, 26)
    errors = np.linalg.norm(capped - ROWS, axis=1) / np.linalg.norm(ROWS, axis=1)
    cosines = (capped * ROWS).sum(1) / np.linalg.norm(capped, axis=1) / np.linalg.norm(ROWS, axis=1)
    assert output["relative_error"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert (output["cosine"], output["top_agreement"]) == (pytest.approx(cosines.mean()), 0.8)
    assert (output["worst_sample"], output["worst_error"]) == (worst, pytest.approx(errors[9]))


def test_a_fixed_batch_takes_several_rows(tmp_path):
    found = ran("g (float[4, 3] x) => (y) { y = Relu (x) }", "--samples", as_one_array(tmp_path))
    assert found["samples"]["count"] == 3 and found["samples"]["shown"] == "rows 0 to 3 of all.npy"


@pytest.mark.parametrize(("dtype", "shown"), [("float", "0.npz"), ("float16", "3.npz")])
def test_the_first_sample_that_overflows_is_the_one_shown(tmp_path, dtype, shown):
    model = f"g ({dtype}[n, 3] x) => (y) {{ e = Exp (x)  y = Log (e) }}"
    found = ran(model, "--samples", as_archives(tmp_path))
    assert found["samples"]["shown"] == shown and (found["first_non_finite"] is None) == (dtype == "float")


def test_a_sample_that_the_model_fails_on_is_named(tmp_path):
    model = save(
        tmp_path, "m.onnx", "g (int64[1] i) => (y) <float[2] w = {1, 2}> { a = Gather (w, i)  y = Identity (a) }"
    )
    samples = write_samples(tmp_path / "s", [{"i": [at]} for at in range(4)])
    found = ran(model, "--samples", samples)
    assert (found["samples"]["ran"], found["samples"]["shown"], found["failure"]["op"]) == (2, "2.npz", "Gather")
    done = run("rewrite", model, "-o", tmp_path / "o.onnx", "--simplify", "--samples", samples, code=2)
    assert "fails on the sample 2.npz" in done.stderr


@pytest.mark.parametrize("command", [("run",), ("rewrite", "--quantize", "int8"), ("rewrite", "--float16")])
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"x": np.zeros((1, 16, 8, 9), np.float32)}, "must be FLOAT [n, 16, 8, 8], not FLOAT [1, 16, 8, 9]"),
        ({"x": np.full((1, 16, 8, 8), np.nan, np.float32)}, "has 1,024 NaN"),
        ({"image": np.zeros(3)}, "'x'"),
        (None, "has no samples"),
    ],
)
def test_a_bad_sample_is_an_error_that_names_its_file(tmp_path, command, bad, message):
    model = save(tmp_path, "m.onnx", convolutions())
    samples = write_samples(tmp_path / "data", [*inputs_for(convolutions(), 3), bad] if bad else [])
    output = ("-o", tmp_path / "out.onnx") if command[0] == "rewrite" else ()
    said = run(command[0], model, *command[1:], *output, "--samples", samples, code=2).stderr
    assert message in said and ("3.npz'" if bad else "data'") in said and not (tmp_path / "out.onnx").exists()


def test_an_exact_rewrite_is_verified_on_every_sample(tmp_path):
    model = "g (float[n, 3] x) => (y) { a = Identity (x)  y = Softmax (a) }"
    _, report = attempt(model, tmp_path, "--simplify", "--samples", as_archives(tmp_path), verifies=True)
    assert "agree on your 10 samples" in report["verdict"] and report["outputs"][0]["top_agreement"] == 1


def write_png(path, pixels):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    height, width, channels = pixels.shape
    header = struct.pack(">IIBBBBB", width, height, 8, {1: 0, 3: 2, 4: 6}[channels], 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b""))


def fed(folder, declared, *flags):
    run(
        "run",
        "-",
        "--samples",
        folder,
        "--save",
        folder.parent / "saved",
        *flags,
        stdin=as_model(f"g ({declared} x) => (y) {{ y = Identity (x) }}").SerializeToString(),
    )
    return np.load(folder.parent / "saved/x.npy")[0]


@pytest.fixture
def images(tmp_path):
    (folder := tmp_path / "images" / "cats").mkdir(parents=True)
    pixels = np.random.default_rng(0).integers(0, 256, (6, 10, 4), np.uint8)
    write_png(folder / "A.PNG", pixels)
    return folder.parent, pixels[..., :3]


def test_an_image_is_laid_out_and_normalised_as_stated(images):
    folder, pixels = images
    np.testing.assert_array_equal(fed(folder, "uint8[1, h, w, 3]"), pixels)
    found = fed(folder, "float[n, 3, 6, 10]", "--image-mean", "0.1,0.2,0.3", "--image-std", "0.5", "--image-bgr")
    np.testing.assert_allclose(found.transpose(1, 2, 0), (pixels[..., ::-1] / 255 - [0.1, 0.2, 0.3]) / 0.5, atol=1e-6)
    grey = fed(folder, "float[n, 1, 6, 10]", "--image-max", "255")[0]
    np.testing.assert_allclose(grey, pixels @ [0.299, 0.587, 0.114], atol=0.51)


def test_an_image_is_cropped_padded_or_resized(images):
    folder, pixels = images
    np.testing.assert_array_equal(fed(folder, "uint8[1, 6, 6, 3]", "--image-fit", "crop"), pixels[:, 2:8])
    padded = fed(folder, "uint8[1, h, w, 3]", "--image-size", "10,10", "--image-fit", "pad")
    np.testing.assert_array_equal(padded, np.pad(pixels, [(2, 2), (0, 0), (0, 0)]))
    assert fed(folder, "uint8[1, 12, w, 3]").shape == (12, 20, 3)
    # At half the size, a bilinear filter weighs four pixels.
    expected = np.einsum("hwc,w->hc", pixels[:, 1:5], np.array([1, 3, 3, 1]) / 8)
    np.testing.assert_allclose(fed(folder, "uint8[1, 6, 5, 3]")[:, 1], expected, atol=0.51)


def test_a_jpeg_is_decoded(tmp_path):
    (folder := tmp_path / "images").mkdir()
    pixels = np.tile(np.array([200, 100, 30], np.uint8), (16, 16, 1))
    subprocess.run(["cjpeg", "-outfile", folder / "a.jpg"], input=b"P6 16 16 255\n" + pixels.tobytes(), check=True)
    np.testing.assert_allclose(fed(folder, "uint8[1, h, w, 3]"), pixels, atol=3)


@pytest.mark.parametrize(
    ("declared", "flags", "cut", "message"),
    [
        ("float[1, 3, 4, 4]", [], None, "how their pixels are normalised (--image-mean"),
        ("float[1, 5]", ["--image-max", "1"], None, "one for images has"),
        ("float[1, 3, 4, 4]", ["--image-mean", "1,2"], None, "cannot have 2 numbers"),
        ("float[1, 3, 4, 4]", ["--image-std", "0"], None, "must be positive"),
        ("uint8[1, 4, 4, 3]", [], 60, "A.PNG' for the input 'x'"),
        ("uint8[1, 4, 4, 3]", [], 2, "neither a PNG nor a JPEG"),
    ],
)
def test_an_image_that_cannot_be_fed_says_why(images, tmp_path, declared, flags, cut, message):
    file = images[0] / "cats/A.PNG"
    file.write_bytes(file.read_bytes()[:cut])
    model = save(tmp_path, "m.onnx", f"g ({declared} x) => (y) {{ y = Identity (x) }}")
    assert message in run("run", model, "--samples", images[0], *flags, code=2).stderr
