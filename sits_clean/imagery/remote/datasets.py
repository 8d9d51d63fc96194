"""Opening remote files with GDAL, and trying again when a read fails."""

import logging
import os
import re
import threading
import time
import uuid
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.session import DummySession

from sits_clean.errors import InputError
from sits_clean.imagery.remote import http
from sits_clean.imagery.remote.links import Link, gdal_path, is_web
from sits_clean.settings.locations import public

# These formats hold their own pixels. Others, such as VRT, could name local files.
DRIVERS = ["GTiff", "JP2OpenJPEG"]
_SIGNATURES = (b"II", b"MM", b"\0\0", b"\xffO")
_DENIED = (400, 401, 403, 404, 409)  # what servers answer to a signature that is missing or has expired
_reading = threading.local()

Result = TypeVar("Result")


def _withhold(record: logging.LogRecord) -> bool:
    """Keep GDAL's messages about a remote file, which show its token, out of the log and for the reader."""
    messages = getattr(_reading, "messages", None)
    if messages is not None and record.levelno >= logging.WARNING:
        messages.append(record.getMessage())
    return messages is None


for _name in ("rasterio._env", "rasterio._err", "rasterio._base", "rasterio._io"):
    logging.getLogger(_name).addFilter(_withhold)
# The caller checks a file's position. A filter around each opening would make the threads wait for each other.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning, module=__name__)


def _environment() -> rasterio.Env:
    defaults = {
        "GDAL_HTTP_CONNECTTIMEOUT": str(http.TIMEOUT),
        "GDAL_HTTP_LOW_SPEED_TIME": str(http.TIMEOUT),
        "GDAL_HTTP_LOW_SPEED_LIMIT": "1",
        "GDAL_HTTP_RETRY_DELAY": str(http.WAITS[0]),  # by default, GDAL waits 30 seconds to ask for a size again
        "GDAL_HTTP_MERGE_CONSECUTIVE_RANGES": "YES",
        "GDAL_HTTP_COOKIEFILE": "",  # NASA's login needs cookies; these stay in memory
    }
    # GDAL finds its own credentials, so rasterio need not load boto3.
    return rasterio.Env(
        session=DummySession(),
        GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR",
        GDAL_NUM_THREADS="1",
        CPL_VSIL_CURL_NON_CACHED="/vsi",  # a closed file is forgotten, and so is a failure to read it
        **{name: value for name, value in defaults.items() if name not in os.environ},
    )


def version_of(link: Link) -> str:
    """What tells this state of a file on a web server from others; empty if that is not known."""
    if not is_web(link.url):
        return ""
    tried = link.url
    answer = http.ask(link.signed(), 2, headers={"Range": "bytes=0-1"})
    if answer.status in _DENIED and link.origin and link.renewed() != tried:
        answer = http.ask(link.signed(), 2, headers={"Range": "bytes=0-1"})
    if answer.status in (401, 403) and any(
        name.startswith(("GDAL_HTTP_HEADER", "GDAL_HTTP_BEARER", "GDAL_HTTP_USERPWD", "GDAL_HTTP_COOKIE"))
        for name in os.environ
    ):
        return ""  # only GDAL has the credentials
    if answer.status >= 400:
        raise http.refused(link.url, answer.status)
    if answer.body[:2] not in _SIGNATURES:
        raise _other_format(link.url)
    if answer.status != 206:
        raise InputError(f"{public(link.url)}: its server cannot send parts of a file. Download the file first.")
    stamps = [answer.headers.get(name, "") for name in ("ETag", "Last-Modified")]
    return " ".join([*stamps, answer.headers.get("Content-Range", "")]) if any(stamps) else ""


def _other_format(url: str) -> InputError:
    return InputError(
        f"{public(url)}: is no GeoTIFF or JPEG 2000 file, and only those are read remotely. If it is a raster of "
        "another format, download it first. If it is a login page, check your credentials."
    )


class Datasets:
    """The open datasets of one remote file. A pickled copy starts without any."""

    def __init__(self, link: Link, version: str) -> None:
        self.link, self.version = link, version
        self._idle: list[tuple[DatasetReader, int]] = []

    def __reduce__(self) -> tuple:
        return Datasets, (self.link, self.version)

    def use(self, work: Callable[[DatasetReader], Result]) -> Result:
        """The result of ``work`` on a dataset that read all that it was asked for.

        GDAL's own retries cover neither a broken connection nor a signature that has expired.
        """
        for wait in (*http.WAITS, None):
            try:
                return self._attempt(work)
            except (RasterioError, CPLE_BaseError, OSError) as error:
                fault = str(error)
            self._idle.clear()
            if not is_web(self.link.url):
                _refuse_lasting(self.link.url, fault)
            elif version_of(self.link) != self.version:
                raise InputError(f"{public(self.link.url)}: changed while it was being read. Run the command again.")
            if wait is not None:
                time.sleep(wait)
        if "not recognized as" in fault and not is_web(self.link.url):
            raise _other_format(self.link.url)
        status = re.search(r"HTTP (?:response|error) code\D{1,3}([45]\d\d)", fault)
        raise http.unreachable(
            self.link.url, http.answered(int(status[1])) if status else "the file is damaged, or the connection broke"
        )

    def _attempt(self, work: Callable[[DatasetReader], Result]) -> Result:
        dataset, process = None, None
        with suppress(IndexError):
            dataset, process = self._idle.pop()
        messages: list[str] = []
        _reading.messages = messages
        try:
            with _environment():
                if dataset is None or process != os.getpid():
                    # GDAL remembers bytes by their URL. The fragment, which is not sent, makes it start afresh.
                    url = self.link.signed()
                    path = gdal_path(url) + f"#{uuid.uuid4().hex}" * is_web(url)
                    dataset = DatasetReader(path, driver=DRIVERS, sharing=False)
                try:
                    result = work(dataset)
                    # Of a tag that it could not fetch, such as the nodata value, GDAL only warns.
                    if any(re.search("IO error|Cannot read", message) for message in messages):
                        raise OSError("incomplete")
                except BaseException:
                    dataset.close()
                    raise
        finally:
            _reading.messages = None
        self._idle.append((dataset, os.getpid()))
        return result


def _refuse_lasting(url: str, fault: str) -> None:
    """Raise an error for a fault of an object store that another attempt would not cure."""
    if re.search(r"does not exist|No such file|code: 404", fault):
        raise InputError(f"{public(url)}: no such file. Check the address; patterns and folders are not listed.")
    if re.search(r"credentials|_KEY|Access ?Denied|code: 40[013]|Signature", fault, re.IGNORECASE):
        raise InputError(
            f"{public(url)}: access was refused. Set the store's credentials as for GDAL. On S3, an open bucket "
            "needs AWS_NO_SIGN_REQUEST=YES, and one that bills the reader AWS_REQUEST_PAYER=requester."
        )
