"""The catalogue's terms. An image is one date over one area; its bands and masks are layers of sources."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from rasterio.windows import Window

from sits_clean.imagery.grid import Grid
from sits_clean.imagery.mask_rules import MaskRule
from sits_clean.settings.locations import public

if TYPE_CHECKING:
    from sits_clean.imagery.catalog.products import Scene
    from sits_clean.imagery.remote.links import Link

When = date | int  # the day, or the place in an undated stack counting from 1
VALIDITY = 0  # stands for a file's own mask or alpha band where a band number is expected


@dataclass(frozen=True)
class Stated:
    """What a catalogue says about a band. A ``doubtful`` offset is one that the catalogue often gets wrong."""

    name: str = ""
    scale: float | None = None
    offset: float | None = None
    nodata: float | None = None
    doubtful: bool = False


@dataclass(frozen=True, eq=False)
class Asset:
    """A file's entry in a STAC item. ``name`` says what it holds, in place of the file's own name."""

    item: str
    key: str
    name: str
    day: date
    scene: "Scene | None"
    bands: tuple[Stated, ...]

    def stated(self, band: int) -> Stated:
        """What holds for a band. An entry that lists no bands speaks of them all."""
        if len(self.bands) == 1:
            return self.bands[0]
        return self.bands[band - 1] if band <= len(self.bands) else Stated()


@dataclass(frozen=True)
class File:
    """A file on disk, a ``member`` of the archive there, or a remote file at ``link``.

    ``folders`` leads from the file up to what the user pointed at; ``named`` says it was this file.
    """

    disk: Path
    member: str = ""
    folders: tuple[str, ...] = ()
    named: bool = False
    link: "Link | None" = None
    asset: Asset | None = None

    @property
    def path(self) -> str:
        """The full path, an archive counting as a folder. An asset is known by its item and its name."""
        if self.asset:
            return f"{self.asset.item}/{self.asset.name}"
        if self.link:
            return public(self.link.url)
        return f"{self.disk.as_posix()}/{self.member}" if self.member else self.disk.as_posix()

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def stem(self) -> str:
        return self.asset.name if self.asset else self.name.rpartition(".")[0] or self.name


@dataclass(eq=False)
class Source:
    """``count`` bands on one grid. ``block`` is the rows and columns that are decoded at once.

    ``files`` are all the files on disk that the values and tags come from. A ``picture`` has red, green and blue bytes.
    """

    file: File
    grid: Grid
    block: tuple[int, int]
    count: int
    driver: str = ""
    has_validity: bool = False
    files: tuple[Path, ...] = ()
    picture: bool = False

    @property
    def remote(self) -> bool:
        return self.file.link is not None

    def read(self, bands: list[int], window: Window) -> list[np.ndarray]:
        """The stored values of some bands, which count from 1."""
        raise NotImplementedError

    def overview(self) -> "Source":
        """The same ground in averaged, larger pixels if those are much cheaper to decode; otherwise this source."""
        return self


@dataclass(frozen=True, eq=False)
class Layer:
    """One band of a source, with its tags. Stored values among ``flags`` or outside ``valid`` are no measurements."""

    source: Source
    band: int
    dtype: str
    nodata: float | None = None
    scale: float = 1.0
    offset: float = 0.0
    description: str = ""
    valid: tuple[float, float] = (-np.inf, np.inf)
    flags: tuple[float, ...] = ()

    def __str__(self) -> str:
        """The file's name; with its folder where the name alone says little, and the band of a stack."""
        file = self.source.file
        name = file.name if re.search(r"\d{3}", file.name) else "/".join(file.path.split("/")[-2:])
        return f"{name} band {self.band}" if self.source.count > 1 else name


def cf_limits(tags: Mapping[str, Any], dtype: str) -> tuple[tuple[float, float], tuple[float, ...]]:
    """A layer's ``valid`` and ``flags`` from CF's attributes. They describe integers; floats have been converted."""
    stated = {
        key: [float(number) for number in re.findall(r"-?\d+(?:\.\d*)?(?:e[-+]?\d+)?", str(tags.get(key, "")))]
        for key in ("valid_range", "valid_min", "valid_max", "flag_values")
    }
    low = next(iter(stated["valid_range"] + stated["valid_min"]), -np.inf)
    high = next(iter(stated["valid_range"][1:] + stated["valid_max"]), np.inf)
    if np.dtype(dtype).kind == "f":
        return (-np.inf, np.inf), ()
    # Some files state the range of the physical values instead.
    return (low, high) if high > max(low, 2) else (-np.inf, np.inf), tuple(stated["flag_values"])


@dataclass(eq=False)
class Band:
    """A layer of values: physical = stored × ``scale`` + ``offset``. ``basis`` is how those two are known.

    The catalogue sets what a provider states. Calibration settles a basis that is still unknown.
    """

    layer: Layer
    scale: float = 1.0
    offset: float = 0.0
    basis: str = "unknown"
    missing: tuple[float, ...] = ()

    def calibrate(self, scale: float, offset: float, basis: str) -> None:
        self.scale, self.offset, self.basis = float(scale), float(offset), basis

    def add_missing(self, *values: float | None) -> None:
        """Add stored values that mean missing. Tags are float64, and a float32 file holds them rounded."""
        with np.errstate(over="ignore"):
            kind = np.float32 if self.layer.dtype == "float32" else np.float64
            stored = [float(kind(value)) for value in values if value is not None and value == value]
        self.missing = tuple(dict.fromkeys((*self.missing, *stored)))


@dataclass(eq=False)
class Mask:
    """A layer that hides pixels. Unless its ``rule`` is ``certain``, calibration settles that from the values."""

    layer: Layer
    rule: MaskRule | None = None
    certain: bool = False


@dataclass(eq=False)
class Image:
    """``bands`` is a ready-made index alone, or red and near infrared. ``metadata`` are other files that were read."""

    when: When
    bands: list[Band]
    extras: list[Band] = field(default_factory=list)
    masks: list[Mask] = field(default_factory=list)
    product: str = ""
    metadata: tuple[Path, ...] = ()

    @property
    def layer(self) -> Layer:
        """The layer that gives the image its name and grid."""
        return self.bands[0].layer

    @property
    def grid(self) -> Grid:
        return self.layer.source.grid

    @property
    def layers(self) -> list[Layer]:
        """Every layer that is read."""
        return [band.layer for band in self.bands + self.extras] + [mask.layer for mask in self.masks]


def any_remote(images: Iterable[Image]) -> bool:
    return any(layer.source.remote for image in images for layer in image.layers)


def by_day(images: list[Image]) -> dict[When, list[Image]]:
    """The images of each date, in order of date."""
    days: dict[When, list[Image]] = {}
    for image in sorted(images, key=lambda image: image.when):
        days.setdefault(image.when, []).append(image)
    return days
