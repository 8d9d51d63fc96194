"""Paths that may be URLs, and the part of a URL that may be shown."""

import os
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator


def is_remote(location: object) -> bool:
    """Whether a location is a URL or one of GDAL's /vsi paths."""
    return isinstance(location, str) and re.match(r"[a-zA-Z][\w+]+://|/vsi[a-z\d_]+[/?]", location) is not None


def public(location: str | os.PathLike) -> str:
    """A location without the password, query and fragment of a URL, any of which may hold a token."""
    text = os.fspath(location)
    return re.sub(r"(?<=://)[^/]*@|[?#].*", "", text, flags=re.DOTALL) if is_remote(text) else text


def as_location(value: Any) -> str | Path:
    """A URL as text, since a ``Path`` would merge its two slashes; anything else as a path."""
    if not isinstance(value, str | os.PathLike):
        raise ValueError("give a path or a URL")
    text = re.sub(r"^((?:/vsi\w+/)*(?:https?|s3|gs|az)):/(?!/)", r"\1://", os.fspath(value))
    return text.strip() if is_remote(text.strip()) else Path(text)


Location = Annotated[str | Path, PlainValidator(as_location), PlainSerializer(public, when_used="json")]
