"""Every public name is typed and documented, and its example runs."""

import doctest
import inspect
from pathlib import Path

import pytest

import sits_clean

ROOT = Path(__file__).parents[1]
FUNCTIONS = [name for name in sits_clean.__all__ if inspect.isfunction(getattr(sits_clean, name))]


@pytest.fixture(scope="module")
def demo():
    """The names that examples take as given: the stages of the demo."""
    cube = sits_clean.open_cube(ROOT / "sample_data/ndvi", masks=ROOT / "sample_data/clouds")
    parcels = sits_clean.read_parcels(ROOT / "sample_data/parcels.shp", "CROP", cube)
    samples = sits_clean.extract_samples(cube, parcels, samples_per_class=300)
    return {"cube": cube, "parcels": parcels, "samples": samples, "model": sits_clean.train_model(samples)}


@pytest.mark.parametrize("name", sits_clean.__all__)
def test_the_example_runs(name, demo, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    subject = getattr(sits_clean, name)
    given = vars(inspect.getmodule(subject)) | demo | {"sits_clean": sits_clean, "folder": tmp_path}
    example = doctest.DocTestParser().get_doctest(subject.__doc__, given, name, None, None)
    failed, tried = doctest.DocTestRunner().run(example)
    assert not failed and (tried or name not in FUNCTIONS)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_signature_is_spelled_out(name):
    function = getattr(sits_clean, name)
    assert "Parameters\n" in function.__doc__
    for parameter in inspect.signature(function).parameters.values():
        assert parameter.kind != parameter.VAR_KEYWORD and parameter.annotation is not parameter.empty
