"""The table reader, for every kind of file that holds rows and columns, and for folders and archives of them."""

import re
import warnings
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa
import shapely

from sits_clean.errors import InputError, listed
from sits_clean.formats.conditions import select_rows
from sits_clean.formats.delimited import as_columns, split_cells
from sits_clean.formats.files import ARCHIVE_SUFFIXES, is_markup, refuse_other_archive, unpacked
from sits_clean.formats.folders import ARCHIVE_ERRORS, PARQUET_SUFFIXES, VECTOR_SUFFIXES, folder_members, is_folder
from sits_clean.formats.selection import EVERYTHING, Layer, Selection, several_layers
from sits_clean.formats.sheets import WORKBOOK_SUFFIXES, read_workbook, under_header, with_numbers
from sits_clean.formats.text import decode, encoding_notes, require_file

MAX_BYTES = 2_000_000_000
TEXT_SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".tab", ""}
READ_ERRORS = (*ARCHIVE_ERRORS, pa.ArrowException, shapely.errors.ShapelyError)


def read_tables(path: Path, selection: Selection = EVERYTHING) -> dict[str, pd.DataFrame]:
    """The selected tables of a file, folder or archive, by name. ``attrs["notes"]`` says how each was read."""
    require_file(path)
    try:
        with ExitStack() as opened, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # GDAL's remarks on open rings or measured shapes; all are repaired
            found = _layers(path, str(path), selection, opened)
            layers = selection.among(found, path)
            uses = Counter(layer.name for layer in layers)
            tables = {
                layer.name if uses[layer.name] == 1 else f"{layer.source}:{layer.name}": _read(layer, selection)
                for layer in layers
            }
    except InputError:
        raise
    except READ_ERRORS as error:
        cause = re.sub(r"'/[^']*' |;.*", "", str(error), flags=re.DOTALL).rstrip(". ")
        if "not recognized as" in cause and path.suffix.lower() not in VECTOR_SUFFIXES:
            raise InputError(f"{path} is not a table or a vector file. Give CSV, Excel or a GeoPackage.") from None
        raise InputError(f"{path} cannot be read ({cause}). It may be truncated: copy or export it again.") from None
    skipped = {layer.source for layer in found if layer.shapes} - {layer.source for layer in layers}
    if skipped and not selection.layers:
        notes = next(iter(tables.values())).attrs.setdefault("notes", [])
        notes.append(f"Not read, for lack of the column '{selection.column}': {listed(sorted(skipped))}.")
    return tables


def read_table(path: Path, selection: Selection = EVERYTHING) -> pd.DataFrame:
    """The one selected table."""
    tables = read_tables(path, selection)
    if len(tables) > 1:
        raise several_layers(path, tables, "")
    return next(iter(tables.values()))


def _read(layer: Layer, selection: Selection) -> pd.DataFrame:
    table = layer.read()
    if layer.text:
        table = with_numbers(select_rows(table, selection.where, layer.source), (selection.column, *selection.text))
    return table


def _layers(path: Path, source: str, selection: Selection, opened: ExitStack, depth: int = 0) -> list[Layer]:
    """``source`` is the file's name for the user, which differs from ``path`` inside an archive."""
    suffix = path.suffix.lower()
    if is_folder(path):
        return [
            layer
            for file in folder_members(path, source)
            for layer in _layers(file, f"{source}/{file.relative_to(path).as_posix()}", selection, opened, depth)
        ]
    if suffix in {*ARCHIVE_SUFFIXES, ".kmz"} and depth < 2:
        folder = opened.enter_context(unpacked(path))
        return _layers(folder, source, selection, opened, depth + 1)
    if suffix in WORKBOOK_SUFFIXES:
        sheets = read_workbook(path, source)
        return [_worksheet(rows, source, name) for name, rows in sheets.items()]
    if suffix in TEXT_SUFFIXES and path.is_file() and not is_markup(path):
        require_file(path, MAX_BYTES, source)
        refuse_other_archive(path, source)
        text, encoding = decode(path.read_bytes(), source, selection.encoding)
        return [
            _sheet(split_cells(text, source), source, path.stem, encoding_notes(source, encoding, selection.encoding))
        ]
    from sits_clean.formats.layers import gdal_layers, parquet_layer  # these load GDAL, which takes a while

    if suffix in PARQUET_SUFFIXES:
        return [parquet_layer(path, source, selection)]
    return gdal_layers(path, source, selection, opened)


def _sheet(cells: pa.Table, source: str, name: str, notes: list[str]) -> Layer:
    table = under_header(cells, source)
    table.attrs["notes"] = notes
    return Layer(source, name, table.columns, False, lambda: table, text=True)


def _worksheet(rows: list, source: str, name: str) -> Layer:
    """A sheet that is no table, such as a summary, is an error only if it is read."""

    def parsed() -> Layer:
        return _sheet(as_columns(rows, source), source, name, [])

    with suppress(InputError):
        return parsed()
    return Layer(source, name, [str(cell) for row in rows[:1] for cell in row], False, lambda: parsed().read())
