"""Each ready-made step computes what NumPy does."""

import json

import numpy as np
import onnx
import pytest
from support.rewriting import expect_equal
from support.runtime import compute, session
from support.tool import ROOT, run, with_header

STEPS = sorted((ROOT / "src/rewrite/joining/steps").glob("*.onnxtxt"))
RANDOM = np.random.default_rng(0)
IMAGE = RANDOM.integers(0, 256, (11, 29, 3), np.uint8)
LOGITS = RANDOM.standard_normal((2, 3), np.float32)
NORMALISED = ("mean=0.4,0.5,0.6", "std=0.25", "channels=[2, 1, 0]")


def passing(declared):
    return f"g ({declared} x) => ({declared} y) {{ y = Identity (x) }}"


def with_steps(folder, parts, *settings, code=0):
    """The one part that is no step's name is the model."""
    (path := folder / "model.onnxtxt").write_text(with_header(next(each for each in parts if " " in each)))
    flags = [word for each in settings for word in ("--set", each)]
    done = run("join", *(path if " " in each else each for each in parts), "-o", folder / "out.onnx", *flags, code=code)
    if code != 0:
        return done.stderr
    assert b"Verified" in done.stdout and b"height=1," not in done.stdout, done.stdout
    onnx.checker.check_model(folder / "out.onnx", full_check=True)
    return onnx.load(folder / "out.onnx")


def resized(image, height, width):
    """Interpolates linearly between the centres of pixels."""
    for axis, size in enumerate((height, width)):
        old = image.shape[axis]
        places = (np.arange(size) + 0.5) * old / size - 0.5
        image = np.apply_along_axis(lambda row, at=places: np.interp(at, np.arange(len(row)), row), axis, image)
    return image


def normalised(image):
    return ((image[..., ::-1] / 255 - [0.4, 0.5, 0.6]) / 0.25).transpose(2, 0, 1)[None].astype(np.float32)


def softmax(scores):
    return np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)


@pytest.mark.parametrize("step", STEPS, ids=lambda each: each.stem)
def test_a_step_is_a_sound_text_that_is_listed_printed_and_offered(step, client):
    # The labels fix the number of classes.
    assert run("check", step, "--hints", "--ignore", "pinned-dimension").stderr == ""
    assert run("steps", step.stem.upper()).stdout == step.read_bytes()
    assert f"{step.stem} " in run("steps").stdout.decode()
    offered = {each["label"]: each for each in client.open("").request("completion", 0)["items"]}
    assert offered[step.stem]["textEdit"]["newText"] == step.read_text()


def test_image_stretches_to_the_size_of_the_model(tmp_path):
    model = with_steps(tmp_path, ["image", passing("float[n, 3, 16, 20]")], *NORMALISED)
    expect_equal(compute(model, {"image": IMAGE}), {"y": normalised(resized(IMAGE, 16, 20))})


def test_letterbox_keeps_the_proportions(tmp_path):
    model = with_steps(tmp_path, ["letterbox", passing("float[1, 3, h, w]")], "size=17,20", *NORMALISED)
    padded = np.pad(resized(IMAGE, 8, 20), ((4, 5), (0, 0), (0, 0)), constant_values=114)
    expected = {"y": normalised(padded), "placement": np.array([0, 4, 20 / 29], np.float32)}
    expect_equal(compute(model, {"image": IMAGE}), expected)


def test_top_k_gives_no_more_classes_than_there_are(tmp_path):
    order = np.argsort(-LOGITS)
    for settings, count in (((), 3), (("k=2",), 2)):
        found = compute(with_steps(tmp_path, [passing("float[n, 3]"), "top_k"], *settings), {"x": LOGITS})
        scores = np.take_along_axis(softmax(LOGITS), order, 1)
        expect_equal(found, {"classes": order[:, :count], "scores": scores[:, :count]})


@pytest.mark.parametrize("labels", ["cat, a dog,été", '["cat", "a dog", "été"]', "file"])
def test_label_names_the_class_and_takes_no_second_softmax(tmp_path, labels):
    (file := tmp_path / "labels.txt").write_bytes("\ufeffcat\r\na dog\r\nété\r\n".encode())
    network = "g (float[n, 3] x) => (float[n, 3] y) { y = Softmax (x) }"
    model = with_steps(tmp_path, [network, "label"], f"labels={file if labels == 'file' else labels}")
    names = np.array([["cat"], ["a dog"], ["été"]], object)[LOGITS.argmax(axis=1)]
    expect_equal(compute(model, {"x": LOGITS}), {"label": names, "score": softmax(LOGITS).max(axis=1, keepdims=True)})


def test_a_softmax_over_the_batch_is_not_that_of_the_classes(tmp_path):
    network = "g (float[n, 3] x) => (float[n, 3] y) { y = Softmax <axis = 0> (x) }"
    assert np.allclose(compute(with_steps(tmp_path, [network, "top_k"]), {"x": LOGITS})["scores"].sum(axis=1), 1)


def test_too_few_labels_and_wrong_settings_are_errors(tmp_path):
    parts = [passing("float[n, 3]"), "label"]
    assert "scores 3 classes, and label has 2 labels" in with_steps(tmp_path, parts, code=1)
    assert "did you mean 'labels'?" in with_steps(tmp_path, parts, "lables=a,b,c", code=2)
    assert "cannot set 'k': it is INT64 [1], not INT64 [2]" in with_steps(tmp_path, parts, "k=1,2", code=2)
    assert "`steps` lists" in run("join", "imge", "label", "-o", tmp_path / "none.onnx", code=2).stderr


def suppressed(predictions):
    """Lists the boxes that are kept, the best first, each with its score and its class."""
    centres, sides, kept = predictions[:2].T, predictions[2:4].T, []
    corners = np.hstack([centres - sides / 2, centres + sides / 2])
    scored = [(score, *place) for place, score in np.ndenumerate(predictions[4:]) if score > 0.25]
    for score, kind, at in sorted(scored, reverse=True):

        def overlap(other, box=corners[at]):
            shared = np.prod((np.minimum(box[2:], other[2:]) - np.maximum(box[:2], other[:2])).clip(0))
            return shared / (np.prod(box[2:] - box[:2]) + np.prod(other[2:] - other[:2]) - shared)

        if all(overlap(box) <= 0.45 for box, _, other in kept if other == kind):
            kept.append((corners[at], score, kind))
    return [np.array(each) for each in zip(*kept)]


def test_boxes_are_suppressed_and_placed_in_the_image(tmp_path):
    predictions = (RANDOM.random((1, 6, 40)) * np.array([20, 20, 15, 15, 1, 1])[:, None]).astype(np.float32)
    boxes, scores, classes = suppressed(predictions[0])
    assert len(boxes) < (predictions[0, 4:] > 0.25).sum()
    model = with_steps(tmp_path, [passing("float[1, 6, 40]"), "boxes"])
    expect_equal(compute(model, {"x": predictions}), {"boxes": boxes, "scores": scores, "classes": classes})
    assert [each.shape for each in session(model, True).run(None, {"x": 0 * predictions})] == [(0, 4), (0,), (0,)]

    detector = "g (float[1, 3, 17, 20] pixels, float[1, 6, 40] x) => (float[1, 6, 40] y) { y = Identity (x) }"
    found = compute(with_steps(tmp_path, ["letterbox", detector, "boxes"]), {"image": IMAGE, "x": predictions})
    assert list(found) == ["boxes", "scores", "classes"]
    assert np.allclose(found["boxes"], (boxes - [0, 4, 0, 4]) * 29 / 20, atol=1e-4)


def test_mean_pool_shares_the_mask_of_a_bert(tmp_path):
    bert, mask = ROOT / "tests/corpus/bert_script.onnx", np.array([[1, 1, 1, 0], [1, 1, 0, 0]])
    assert json.loads(run("join", bert, "mean_pool", "-o", tmp_path / "out.onnx", "--json").stdout)["verified"]
    inputs = {"input_ids": RANDOM.integers(0, 20, (2, 4)), "attention_mask": mask}
    (hidden,) = compute(bert, inputs).values()
    mean = (hidden * mask[..., None]).sum(axis=1) / mask.sum(axis=1, keepdims=True)
    expected = (mean / np.linalg.norm(mean, axis=1, keepdims=True)).astype(np.float32)
    expect_equal(compute(tmp_path / "out.onnx", inputs), {"embedding": expected})


def test_an_editor_adds_a_step_and_checks_its_settings(client, tmp_path):
    document = client.open(with_header(passing("float[n, 3]")))
    assert "no part has a setting" in client.request(
        "onnx/checkRewrite", document.params(step="top_k", settings=["j=1"])
    )
    params = document.params(step="top_k", settings=["k=1"])
    assert not client.request("onnx/rewrite", params | {"review": True})["review"]["fitsText"]
    assert client.request("onnx/rewrite", params | {"uri": (tmp_path / "out.onnx").as_uri()})["verified"]
    assert compute(tmp_path / "out.onnx", {"x": LOGITS})["classes"].ravel().tolist() == LOGITS.argmax(axis=1).tolist()
