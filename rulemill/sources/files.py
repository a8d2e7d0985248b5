"""Finding and opening the source's files."""

import glob
import gzip
import io
from pathlib import Path
from typing import BinaryIO, Literal, cast

from rulemill import memory
from rulemill.config.source import Origin, Source
from rulemill.errors import DataError, MachineError, MissingSourceError, RulemillError, suggest

Kind = Literal["text", "json", "parquet", "workbook", "duckdb"]
BLOCK = 1 << 22
COPIES = 3  # of a file that are in memory while it is parsed


def matching(pattern: Path) -> list[Path]:
    """The file of that name if there is one, or else the files that match it as a glob, in order of name."""
    if pattern.is_file():
        return [pattern]
    if pattern.is_dir():
        raise DataError(f"{pattern} is a folder. To read the files in it, write {pattern / '*.csv'}.")
    folder = next(parent for parent in pattern.parents if parent.is_dir())
    names = glob.glob(str(pattern.relative_to(folder)), root_dir=folder, recursive=True)  # noqa: PTH207
    found = [folder / name for name in sorted(names)]
    if files := [path for path in found if path.is_file() and not path.name.startswith("~$")]:  # Excel's locks
        return files
    hint = suggest(pattern.name, (path.name for path in folder.iterdir())) if folder == pattern.parent else ""
    raise MissingSourceError(f"There is no file at {pattern}. {hint if hint.startswith('Did') else ''}".strip())


def among(path: Path, pattern: Path) -> bool:
    try:
        return any(path.samefile(other) for other in matching(pattern))
    except OSError, RulemillError:
        return False


def refuse_overwriting(path: Path, source: Source) -> None:
    if any(origin.path and among(path, origin.path) for origin in origins(source)):
        raise RulemillError(f"{path} is the source, which must not be overwritten. Name another place.")


def origins(source: Source) -> list[Origin]:
    return [source, source.master] if source.master else [source]


def all_files(source: Source) -> list[Path]:
    """Every file whose content decides what is read, a DuckDB file's log of recent writes included."""
    paths = [path for origin in origins(source) if origin.path for path in matching(origin.path)]
    return paths + [log for path in paths if (log := path.with_name(f"{path.name}.wal")).exists()]


def is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def open_bytes(path: Path) -> BinaryIO:
    """The file's content, unpacked if it is gzipped."""
    return cast(BinaryIO, gzip.open(path)) if is_gzip(path) else path.open("rb")


def kind_of(path: Path) -> Kind:
    """The format, by content first, since names lie: many an .xls is really text."""
    with open_bytes(path) as file:
        start = file.read(4096)
    if not start:
        raise DataError("The file is empty.")
    if start.startswith(b"SQLite format 3"):
        raise DataError(f"This is an SQLite database. Set `url: sqlite:///{path}` and `table`, without `path`.")
    if start.startswith(b"PAR1\x15"):
        return "parquet"
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return "workbook"
    if start[8:12] == b"DUCK" and b"\0" in start:
        return "duckdb"
    text = start.lstrip(b"\xef\xbb\xbf \r\n").lower()
    if text.startswith((b"<!doctype", b"<html", b"<?xml", b"<table")):
        raise DataError("This is a web page or XML. Open it in a spreadsheet and save it as CSV or .xlsx.")
    named_json = {".json", ".jsonl", ".ndjson"} & {suffix.lower() for suffix in path.suffixes[-2:]}
    return "json" if named_json or text.startswith(b'{"') else "text"


def content(path: Path) -> bytes:
    """The whole file, unpacked. One that cannot fit is refused before the system would end the process."""
    room = memory.available() // COPIES
    if is_gzip(path):
        with gzip.open(path) as file, io.BytesIO() as unpacked:
            while unpacked.tell() <= room and (block := file.read(BLOCK)):
                unpacked.write(block)
            if unpacked.tell() <= room:
                return unpacked.getvalue()
    elif path.stat().st_size <= room:
        return path.read_bytes()
    raise MachineError(
        f"{path.name} holds over {room / 1e6:,.0f} MB, which is as much as the free memory can take in. "
        "Close other programs, use a larger machine, or export fewer rows or columns."
    )
