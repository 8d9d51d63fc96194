import io
import json
import zipfile
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sits_clean import InputError, load_model, save_model, train_model
from sits_clean.model import storage as model_file
from sits_clean.settings.choices import CLASSIFIERS
from sits_clean.trees.walk import class_votes

X = np.random.default_rng(0).random((40, 3)).astype(np.float32)
TABLE = pd.DataFrame(X, columns=["d1", "d2", "d3"]).assign(label=np.where(X[:, 0] > 0.5, "=1+1", "é"))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.npz"
    save_model(train_model(TABLE), path)
    return path


def rewritten(saved, **changes):
    with np.load(saved) as arrays:
        np.savez(
            saved.with_name("changed.npz"),
            **{name: changes.get(name, lambda a: a)(arrays[name]) for name in arrays},
        )
    return saved.with_name("changed.npz")


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_every_classifier_reads_back_whole(tmp_path, classifier):
    model = train_model(TABLE, classifier)
    save_model(model, tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert np.array_equal(loaded.predictor.votes(X), model.predictor.votes(X))
    assert loaded.predict(TABLE).tolist() == TABLE["label"].tolist()
    assert (loaded.features, loaded.classifier, loaded.envelope.radius) == (
        model.features,
        classifier,
        model.envelope.radius,
    )


def test_a_version_1_file_opens(tmp_path):
    """The format written out by hand: this test must pass unchanged in every later release."""
    classes = [
        {"code": 3, "label": "low", "color": "#000000"},
        {"code": 9, "label": "high", "color": "#ffffff"},
    ]
    metadata = {
        "format_version": 1,
        "classifier": "tree",
        "classes": classes,
        "features": ["ndvi_20210301"],
        "radius": 1,
    }
    np.savez(
        tmp_path / "model.npz",
        metadata=np.frombuffer(json.dumps(metadata).encode(), np.uint8),
        roots=np.int32([0, 3]),
        left=np.int32([1, 1, 2]),
        feature=np.int32([0, 0, 0]),
        threshold=np.float32([0.5, np.inf, np.inf]),
        vote_start=np.int32([0, 0, 1, 2]),
        vote_class=np.int32([0, 1]),
        vote_weight=np.float64([1, 1]),
        prototypes=np.float32([[0.5]]),
        scale=np.float32([1]),
    )
    model = load_model(tmp_path / "model.npz")
    assert class_votes(model.trees, np.array([[0.5], [0.6]])).tolist() == [[1, 0], [0, 1]]
    assert model.legend.to_dict("records") == classes


@pytest.mark.parametrize("value", [-1, 2**31 - 1])
@pytest.mark.parametrize("name", ["roots", "left", "feature", "vote_start", "vote_class"])
def test_an_index_out_of_bounds_is_refused(saved, name, value):
    path = rewritten(saved, **{name: lambda array: np.where(np.arange(len(array)) == 1, np.int32(value), array)})
    with pytest.raises(InputError, match="damaged"):
        load_model(path)


@pytest.mark.parametrize("change", [lambda a: a[:-1], lambda a: a[:0], lambda a: a[None], lambda a: a.astype(object)])
@pytest.mark.parametrize("name", ["scale", *model_file.TREE_ARRAYS])
def test_wrong_shapes_and_pickles_are_refused(saved, name, change):
    with pytest.raises(InputError, match="damaged"):
        load_model(rewritten(saved, **{name: change}))


def test_a_later_format_and_an_oversized_file_say_so(saved, monkeypatch):
    with pytest.raises(InputError, match="Upgrade"):
        load_model(rewritten(saved, metadata=lambda _: np.frombuffer(b'{"format_version": 3}', np.uint8)))
    monkeypatch.setattr(model_file, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="limit"):
        load_model(saved)


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=300)
@given(st.integers(0, 2**32), st.booleans())
def test_fuzzed_files_are_refused_or_safe_to_apply(saved, seed, inside):
    rng = np.random.default_rng(seed)

    def damaged(content):
        content = np.frombuffer(content, np.uint8).copy()
        content[rng.integers(min(len(content), rng.choice([150, 10**6])), size=2)] = rng.integers(256, size=2)
        return content.tobytes()

    path = saved.with_name("fuzzed.npz")
    if inside:  # with a valid checksum
        with zipfile.ZipFile(saved) as source, zipfile.ZipFile(buffer := io.BytesIO(), "w") as target:
            victim = rng.choice(source.namelist())
            for name in source.namelist():
                target.writestr(name, damaged(source.read(name)) if name == victim else source.read(name))
        path.write_bytes(buffer.getvalue())
    else:
        path.write_bytes(damaged(saved.read_bytes()[::-1])[::-1])
    with suppress(InputError):
        model = load_model(path)
        assert model.predictor.votes(X).shape == (40, 2)
        assert model.envelope.covers(X).shape == (40,)
