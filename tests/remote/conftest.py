import os

import pytest
from remote.servers import FileServer


@pytest.fixture(autouse=True)
def loopback_only(tmp_path, monkeypatch):
    """A cache of the test's own, short waits, and no credentials or proxy of the machine."""
    for name in list(os.environ):
        if name.upper().startswith(("AWS_", "GDAL_HTTP_", "PC_SDK_")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("SITS_CLEAN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("sits_clean.imagery.remote.http.WAITS", (0.001,) * 3)


@pytest.fixture
def server(tmp_path, monkeypatch, loopback_only):
    with FileServer(tmp_path / "www") as running:
        running.folder.mkdir()
        settings = {"AWS_S3_ENDPOINT": running.url.removeprefix("http://"), "AWS_HTTPS": "NO"}
        settings |= {
            "AWS_VIRTUAL_HOSTING": "FALSE",
            "AWS_NO_SIGN_REQUEST": "YES",
            "CPL_AWS_EC2_API_ROOT_URL": running.url,
        }
        for name, value in settings.items():
            monkeypatch.setenv(name, value)
        yield running
