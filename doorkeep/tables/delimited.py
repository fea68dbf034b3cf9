"""CSV and its kin, plain or compressed."""

import codecs
import csv
import gzip
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path

from doorkeep.errors import DoorkeepError
from doorkeep.tables import layout
from doorkeep.tables.layout import BOM, Record, TableOptions
from doorkeep.tables.source import SAMPLE_LINES, Row, Source


class DelimitedSource(Source):
    line_name = "line"
    is_text = True

    def __init__(self, path: Path, options: TableOptions, expected: Sequence[str]) -> None:
        super().__init__(path, options)
        self._open = gzip.open if path.suffix.lower() == ".gz" else open
        header_line = options.header_line or 0
        with self._lines() as lines:
            self._sample = list(islice(lines, SAMPLE_LINES + header_line))
        self.newline = "\r\n" if self._sample[0].endswith("\r\n") else "\n"
        self.delimiter = options.delimiter or layout.find_delimiter(
            self._sample[max(header_line - 1, 0) :], expected
        )

    def sample(self) -> list[Record]:
        return layout.sample_records(self._sample, self.delimiter)

    def records(self, first_line: int) -> Iterator[Row]:
        number = first_line
        with self._lines() as whole:
            lines = islice(whole, number - 1, None)
            for line in lines:
                if '"' in line or " " in line:
                    cells, spanned = self._parse(line, lines, number)
                    yield Row(number, cells, "".join(spanned).rstrip("\r\n"))
                    number += len(spanned)
                else:  # nothing for the csv module to decide, and twice as fast
                    text = line.rstrip("\r\n")
                    yield Row(number, text.split(self.delimiter), text)
                    number += 1

    def count_lines(self) -> int:
        with suppress(OSError, EOFError, zlib.error), self._open(self.path, "rb") as file:
            return sum(chunk.count(b"\n") for chunk in iter(partial(file.read, 2**18), b""))
        return 0

    def _parse(self, line: str, rest: Iterator[str], number: int) -> tuple[list[str], list[str]]:
        """The cells of the record that starts with `line`, and the lines that it takes up."""
        spanned: list[str] = []

        def recorded() -> Iterator[str]:
            for taken in chain([line], rest):
                spanned.append(taken)
                yield taken

        reader = csv.reader(
            recorded(), delimiter=self.delimiter, skipinitialspace=True, strict=True
        )
        try:
            return next(reader), spanned
        except csv.Error as error:
            raise self.error(
                f"a cell is too long, or starts with a quote and does not end with one ({error}). "
                'Close the quote, and write a quote inside it as "".',
                number,
            ) from error

    @contextmanager
    def _lines(self) -> Iterator[Iterator[str]]:
        encoding = self.options.encoding
        try:
            with self._open(self.path, "rt", encoding=encoding, newline="") as file:
                first = file.readline()
                # Without a BOM, Excel takes UTF-8 output for the encoding that the input was in.
                self.wants_bom = first.startswith(BOM) or codecs.lookup(encoding).name != "utf-8"
                yield chain([first.removeprefix(BOM)], file)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise self.error("this is not a whole gzip file. Copy or compress it again.") from error
        except OSError as error:
            raise DoorkeepError(f"Cannot read {self.path}: {error.strerror}.") from error
        except UnicodeError as error:
            raise self.error(
                f"this is not {encoding} text. Save it as CSV UTF-8, or name its encoding, as in "
                "--encoding cp1252 or --encoding utf-16. The name of a workbook, Parquet or gzip "
                "file must end as its kind does, such as in .xlsx, .parquet or .gz."
            ) from error
