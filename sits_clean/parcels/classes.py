"""The class table, which names, groups, colours or leaves out the codes of a register."""

import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from sits_clean.errors import InputError, listed
from sits_clean.formats.columns import folded, match_column
from sits_clean.formats.delimited import as_flags, as_numbers
from sits_clean.formats.labels import INTEGER, as_text, label_key, tidy_labels
from sits_clean.formats.names import has_word
from sits_clean.formats.selection import Selection
from sits_clean.formats.tables import read_tables
from sits_clean.formats.text import require_file

MAX_BYTES = 20_000_000
NAME_COLUMNS = ("group", "class", "label", "name", "class_name", "classe", "nom", "new", "new_code")
NAME_LIKE = re.compile(r"(crop|class|cover|culture)[ _]?(name|label)|(nom|libelle).*", re.IGNORECASE)
# The row numbers that programs add, and the target of a recoding.
NO_CODE = re.compile(r"unnamed.*|(f|o|object|row|ogc_f)_?id_?|index|new.*")
FLAGS = {"", "yes", "no", "y", "n", "true", "false", "x"}
REMARKS = "note|notes|comment|comments|remark|remarks|reason|source"


@dataclass(frozen=True)
class ClassTable:
    """Keys are labels as ``label_key`` spells them."""

    names: dict[str, str]  # empty for a code to leave out
    colors: dict[str, str]  # by the class's new name
    note: str

    def apply(self, labels: pd.Series) -> pd.Series:
        """The new labels, missing where a code is left out. A code that is not listed stays as it is."""
        renamed = {label: self.names.get(label_key(label), label) for label in labels.dropna().unique()}
        return tidy_labels(labels.astype(object).map(renamed))


def _color(text: str, path: Path) -> str:
    from PIL import ImageColor

    spelled = re.sub(r"^([0-9a-f]{6})$", r"#\1", text, flags=re.IGNORECASE)
    spelled = re.sub(r"^(\d+)[,; ]+(\d+)[,; ]+(\d+)$", r"rgb(\1,\2,\3)", spelled)
    try:
        return "#" + bytes(ImageColor.getrgb(spelled)[:3]).hex()
    except ValueError:
        raise InputError(f"{path}: '{text}' is not a colour. Write it like #ffc800, 255 200 0 or gold.") from None


def _code_column(table: pd.DataFrame, keys: set[str], field: str, path: Path) -> str:
    """Of the columns that list about as many of the labels as any, the one named as their code, or the first."""
    matches = {name: len(keys.intersection(map(label_key, table[name]))) for name in table.columns}
    listing = [name for name in matches if matches[name] >= max(matches.values()) / 2]
    proper = [name for name in listing if not NO_CODE.fullmatch(folded(name))]
    listing = proper if max(matches.values()) in map(matches.get, proper) else listing
    coded = [name for name in listing if re.search("code|value", name, re.IGNORECASE)]
    others = [name for name in listing if folded(name) not in ("id", "no", "n")]
    best = match_column(listing, field, "code") or max(coded or others or listing, key=matches.__getitem__)
    if not matches[best]:
        raise InputError(
            f"{path} lists none of the labels ({listed(sorted(keys), 5)}). "
            "Give it a header row and a 'code' column with the values of `label`."
        )
    return best


def _holds_words(cells: pd.Series) -> bool:
    return any(key not in FLAGS and not INTEGER.fullmatch(key) for key in map(label_key, cells))


def _name_columns(table: pd.DataFrame, code: str, others: list[str]) -> list[str]:
    """Where a code's new name is: in the first of these columns that is filled."""
    others = [column for column in others if not has_word(column, REMARKS)]
    named = [column for alias in NAME_COLUMNS if (column := match_column(others, alias))]
    at = table.columns.get_loc(code)
    worded = [c for c in [*table.columns[at:], *table.columns[:at]] if c in others and _holds_words(table[c])]
    worded.sort(key=lambda column: not (NAME_LIKE.fullmatch(column) or folded(column) == "category"))
    only = others if len(others) == 1 and table.columns.get_loc(others[0]) > at else []
    if named and named == [match_column(others, "group")]:
        return named + [column for column in worded if NAME_LIKE.fullmatch(column)][:1]
    return named or worded[:1] or only


def read_class_table(path: Path, labels: pd.Series, field: str = "code", encoding: str | None = None) -> ClassTable:
    """Read the columns ``code``, ``name``, ``color`` and ``use`` for the labels in a register's ``field``.

    Only the first is needed. An agency's own code list works too: its names are in the next column of text.
    """
    require_file(path, MAX_BYTES)
    wanted = set(map(label_key, labels.dropna().unique()))
    sheets = read_tables(path, Selection(["*"], text=("*",), encoding=encoding))
    listing = {name: len(wanted.intersection(map(label_key, t.to_numpy(object).ravel()))) for name, t in sheets.items()}
    best = [name for name in sheets if listing[name] == max(listing.values())]
    if len(best) > 1 and listing[best[0]]:
        raise InputError(f"{path} lists the labels in several sheets: {listed(best)}. Save the right one as CSV.")
    blanks = {""} | ({"na"} - wanted)  # R writes NA
    table = sheets[best[0]].mask(sheets[best[0]].map(label_key).isin(blanks))
    table.attrs = sheets[best[0]].attrs
    code = _code_column(table, wanted, field, path)
    if label_key(code) in wanted:
        raise InputError(f"{path} starts with the code '{code}'. Add a header row, such as: code,name")
    channels = [match_column(table.columns, name, name[0]) for name in ("red", "green", "blue")]
    if all(channels):  # a raster's attribute table; ArcGIS counts from 0 to 1
        levels = table[channels].apply(lambda cells: as_numbers(cells)[0]).dropna()
        levels = (levels * (255 if levels.max(axis=None) <= 1 else 1)).round().astype(int).astype(str)
        table = table.drop(columns=channels).assign(rgb=pd.Series(map(" ".join, levels.values), levels.index, object))
    painted = [c for c in table.columns if table[c].map(as_text).str.fullmatch("#[0-9a-fA-F]{6}").any()]
    color = match_column(table.columns, "color", "colour", "couleur", "hex", "rgb", *painted)
    use = match_column(table.columns, "use", "keep", "include")
    skip = match_column(table.columns, "exclude", "ignore", "drop", "skip")
    counts = match_column(table.columns, "count")
    name = _name_columns(
        table, code, [column for column in table.columns if column not in (code, color, use, skip, counts)]
    )

    # A code with neither a name nor a colour is left out, unless a column says which are.
    names = pd.Series([next(filter(None, map(as_text, row)), "") for row in table[name or [code]].to_numpy(object)])
    if use or skip:
        names = names.mask(names == "", table[code].map(as_text))
    elif color:
        names = names.mask((names == "") & table[color].notna(), table[code].map(as_text))
    if use:
        names = names.where(as_flags(table[use], path).fillna(True), "")
    if skip:
        names = names.mask(as_flags(table[skip], path).fillna(False), "")

    renamed: dict[str, str] = {}
    for key, new in zip(table[code].map(label_key), names, strict=True):
        if key in wanted and label_key(renamed.setdefault(key, new)) != label_key(new):
            raise InputError(f"{path} names the code '{key}' both '{renamed[key]}' and '{new}'. Keep one row.")
    given = zip(names, table[color].map(as_text), strict=True) if color else ()
    colors = {label_key(new): _color(text, path) for new, text in reversed(list(given)) if text}
    note = f"{path.name}: codes from '{code}'" + (f", names from '{listed(name)}'." if name else ".")
    if unlisted := sorted(wanted - set(renamed)):
        note += f" Not listed, and kept as they are: {listed(unlisted)}."
    return ClassTable(renamed, colors, " ".join([note, *table.attrs.get("notes", [])]))
