"""A text file, decoded."""

import io
import re
from collections.abc import Iterator
from pathlib import Path

from rulemill.errors import DataError, LimitError
from rulemill.sources import files
from rulemill.sources.extract import DECODED_TEXT, Decision
from rulemill.text import encoding_of

MAX_LINE = 1 << 22  # characters
SAMPLE_BYTES = 60


class TextFile:
    """`content` is in UTF-8, whatever the file's `encoding`."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        self.content = files.content(path)
        self.encoding = (encoding or encoding_of(self.content) or "").lower()
        if not self.encoding:
            raise DataError(
                "This is a binary file, not a table. "
                "The formats are delimited text, Excel, JSON Lines, Parquet and DuckDB."
            )
        self.decisions = [Decision("encoding", self.encoding)]
        if encoding or self.encoding not in ("ascii", "utf-8"):
            self._decode()
        if not encoding and not self.encoding.startswith(("ascii", "utf")):
            self._show_sample()

    def lines(self) -> Iterator[str]:
        """With their ends. Files that were joined may have a byte-order mark at any line."""
        text = io.TextIOWrapper(io.BytesIO(self.content), "utf-8", newline="")
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE), ""), 1):
            if len(line) == MAX_LINE:
                raise LimitError(f"Line {number} is over the limit of {MAX_LINE:,} characters.")
            yield line.lstrip("\ufeff")

    def _decode(self) -> None:
        try:
            self.content = self.content.decode(self.encoding).encode()
        except UnicodeDecodeError as error:
            line = self.content.count(b"\n", 0, error.start) + 1
            raise DataError(
                f"Line {line} is not {self.encoding} text. Set source.encoding to the file's encoding."
            ) from None

    def _show_sample(self) -> None:
        """A file does not name its code page, and only a reader can tell that it was misjudged."""
        if cell := re.search(rb"[\x80-\xff][^,;\t\r\n]{0,%d}" % SAMPLE_BYTES, self.content):
            self.decisions.append(Decision(DECODED_TEXT, f"such as “{cell[0].decode(errors='ignore')}”"))
