"""Following the links of STAC documents, and keeping signed links valid."""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit
from urllib.request import url2pathname

from sits_clean.errors import InputError
from sits_clean.formats.text import read_text
from sits_clean.imagery.remote.http import MAX_DOCUMENT_BYTES, fetch_json
from sits_clean.settings.locations import is_remote, public

_STORES = {"s3": "/vsis3/", "gs": "/vsigs/", "az": "/vsiaz/"}
# The parameters of a query that grant access, and so do not say which file is meant.
_SIGNATURE = re.compile(
    r"(?:.*token|.*sig|.*signature|.*(?:api|access|subscription).?key(?:id)?|expires|policy|key-pair-id"
    r"|x-(?:amz|goog)-.*|s[eiprstv]|s[rip][pt]|spr|ss|sk[a-z]+)=",
    re.IGNORECASE,
)
# On some servers `key` names a file, so it is passed on but stays a part of a file's identity.
_PASSED_ON = re.compile(f"{_SIGNATURE.pattern}|(?:auth|key|auth.?key)=", re.IGNORECASE)


def is_web(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def gdal_path(url: str) -> str:
    scheme, _, rest = url.partition("://")
    if url.startswith("/vsi"):
        return url
    if not (is_web(url) or scheme.lower() in _STORES):
        raise InputError(f"{public(url)}: only http, https, s3, gs and az addresses and GDAL's /vsi paths are read.")
    return f"/vsicurl/{url}" if is_web(url) else _STORES[scheme.lower()] + rest


def unsigned(url: str) -> str:
    """What identifies the file at a URL: the same whoever has signed it, and whenever."""
    return "&".join([public(url), *(pair for pair in url.partition("?")[2].split("&") if not _SIGNATURE.match(pair))])


def followed(base: str, href: str) -> str:
    """Where a link in the document at ``base`` leads. From a server, that is never a local file.

    The password and token in ``base`` are passed on to links on the same server, and to no other.
    """
    if not is_remote(base):
        path = url2pathname(urlsplit(href).path) if href.lower().startswith("file:") else href
        return href if is_remote(path) else os.path.normpath(Path(base).absolute().parent / path)
    here, there = urlsplit(base), urlsplit(urljoin(base, href))
    if there.scheme not in ("http", "https", *_STORES) or not there.netloc:
        raise InputError(
            f"{public(base)}: names {public(href).partition('?')[0][:100]}, and a catalogue on a server may not make "
            "this program read local files. Ask its provider to correct it."
        )
    if (there.scheme, there.hostname, there.port) == (here.scheme, here.hostname, here.port):
        own = list(filter(None, there.query.split("&")))
        tokens = [] if any(map(_PASSED_ON.match, own)) else filter(_PASSED_ON.match, here.query.split("&"))
        there = there._replace(netloc=there.netloc if there.username else here.netloc, query="&".join([*own, *tokens]))
    return there.geturl()


def read_document(location: str) -> tuple[dict[str, Any], str]:
    """A STAC document, and the location that its links are relative to."""
    if is_web(location):
        document, final = fetch_json(location)
        location = location if public(final) == public(location) else followed(location, final)
    elif is_remote(location):
        raise InputError(f"{public(location)}: STAC is read from disk or by http(s). Give this file's https address.")
    else:
        text = read_text(Path(location), MAX_DOCUMENT_BYTES)
        try:
            document = json.loads(text)
        except (ValueError, RecursionError):
            raise InputError(f"{location}: is no valid JSON, or is cut short. Save or download it again.") from None
    # A list of items is what json.dump makes of a search's results.
    return document if isinstance(document, dict) else {"type": "FeatureCollection", "features": document}, location


@dataclass(eq=False)
class Link:
    """The address of a remote file. That of an asset knows the ``origin`` of its item, to get a new signature from."""

    url: str = field(repr=False)
    origin: str = field(default="", repr=False)
    item: str = ""
    key: str = ""
    revision: str = ""  # when the item was last changed

    def signed(self) -> str:
        """The URL to use now. The Planetary Computer's package keeps its tokens, and renews them as they run out."""
        if "planetarycomputer" not in public(self.origin):
            return self.url
        import planetary_computer

        try:
            signed = planetary_computer.sign_url(public(self.url))
        except (OSError, ValueError):
            raise InputError(f"{public(self.url)}: the Planetary Computer gave no token. Try again later.") from None
        return self.url if signed == public(self.url) else signed

    def renewed(self) -> str:
        """The URL that the item gives now, if it can be read again."""
        with suppress(ValueError, LookupError, TypeError, StopIteration):
            document, base = read_document(self.origin)
            item = next(item for item in document.get("features", [document]) if item["id"] == self.item)
            self.url = followed(base, item["assets"][self.key]["href"])
        return self.url
