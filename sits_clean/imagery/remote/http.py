"""Requests to servers, repeated where that may help. No message shows more of a URL than its public part."""

import json
import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from http import HTTPStatus
from typing import Any, NamedTuple, TypeVar

from sits_clean.errors import InputError
from sits_clean.settings.locations import public

CONNECTIONS = 32
WAITS = (0.25, 0.5, 1.0, 2.0, 4.0, 8.0)  # seconds before each further attempt
TIMEOUT = 30  # seconds of silence
MAX_DOCUMENT_BYTES = 200_000_000
BUSY = (408, 429, 500, 502, 503, 504)

Item = TypeVar("Item")
Result = TypeVar("Result")


class Answer(NamedTuple):
    status: int
    headers: Any
    body: bytes
    url: str  # after redirects


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for all blocks limits the load on a server, and its threads keep their connections open."""
    return ThreadPoolExecutor(CONNECTIONS, "fetch")


def concurrently(work: Callable[[Item], Result], items: Iterable[Item], remote: bool = True) -> Iterator[Result]:
    """``map``, on many threads if the work is ``remote`` and so mostly waits. Calls must not be nested."""
    return _pool(os.getpid()).map(work, items) if remote else map(work, items)


@cache
def _session(process: int) -> Any:
    import requests

    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, requests.adapters.HTTPAdapter(pool_maxsize=CONNECTIONS))
    return session


def ask(url: str, most: int, method: str = "GET", **options: Any) -> Answer:
    """A server's answer, with its body up to a little past ``most`` bytes.

    The library's own retries end once the headers have come, so they would miss a connection that drops later.
    """
    import requests

    for wait in (*WAITS, None):
        asked = ""
        try:
            with _session(os.getpid()).request(method, url, stream=True, timeout=TIMEOUT, **options) as response:
                if response.status_code not in BUSY:
                    body = bytearray()
                    for piece in response.iter_content(65536):
                        body += piece
                        if len(body) > most:
                            break
                    return Answer(response.status_code, response.headers, bytes(body), response.url)
                fault, asked = answered(response.status_code), response.headers.get("Retry-After", "")
        except (ValueError, requests.TooManyRedirects):
            raise InputError(f"{public(url)}: is no web address, or leads to none. Check it.") from None
        except requests.exceptions.SSLError:
            fault = "no secure connection could be made"
        except requests.RequestException:
            fault = "the server did not answer, or the connection broke"
        if wait is not None:
            time.sleep(max(wait, min(int(asked), 120) if asked.isdecimal() else 0))
    raise unreachable(url, fault)


def answered(status: int) -> str:
    return f"the server answered {status} {next((s.phrase for s in HTTPStatus if s == status), '')}".strip()


def unreachable(url: str, fault: str) -> InputError:
    return InputError(
        f"{public(url)}: could not be read in {len(WAITS) + 1} attempts: {fault}. Check the address and the "
        "connection, and run the same command again; what was fetched is kept."
    )


def refused(url: str, status: int) -> InputError:
    remedy = "Check the address" + (", and that your credentials are set and valid." if status != 404 else ".")
    return InputError(f"{public(url)}: {answered(status)}. {remedy}")


def fetch_json(url: str, method: str = "GET", **options: Any) -> tuple[Any, str]:
    """A JSON document, and the address that it came from in the end."""
    answer = ask(url, MAX_DOCUMENT_BYTES, method, **options)
    if answer.status >= 400:
        raise refused(url, answer.status)
    if len(answer.body) > MAX_DOCUMENT_BYTES:
        raise InputError(f"{public(url)}: larger than the {MAX_DOCUMENT_BYTES / 1e6:g} MB that a STAC file may have.")
    try:
        return json.loads(answer.body), answer.url
    except (ValueError, RecursionError):
        raise InputError(f"{public(url)}: is no valid JSON. It may be a web page; check the address.") from None
