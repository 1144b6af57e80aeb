"""Tables as spreadsheets save them: any common delimiter, title rows, empty rows, headers in any case."""

import csv
import itertools
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence

from dogma_corpus.files import InputFile, Lines, decompressed

_DELIMITERS = "\t,;|"
_ROWS_ABOVE_HEADER = 50
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")  # `Lines` keeps a bad byte as a surrogate.


def rows(
    file: InputFile, columns: Mapping[str, str], required: Sequence[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line, and its cells under the keys of `columns`, whose values are their headers.

    A key whose column the table lacks is left out.
    """
    with decompressed(file) as stream:
        lines = Lines(file, stream)
        texts = _texts(lines)
        try:
            delimiter, header = _header(file, texts, [columns[key] for key in required])
            places = {
                key: header.index(plain(name)) for key, name in columns.items() if plain(name) in header
            }
            if twice := [header[place] for place in places.values() if header.count(header[place]) > 1]:
                raise file.refusal(f"two columns are headed `{twice[0]}`. Rename one.", lines.number)
            for cells in csv.reader(texts, delimiter=delimiter, skipinitialspace=True, strict=True):
                if not "".join(cells).strip() or _as_header(cells) == header:
                    continue
                if "".join(cells[len(header) :]).strip():
                    problem = (
                        f"the row has more cells than the header. Quote any cell that holds {delimiter!a}."
                    )
                    raise file.refusal(problem, lines.number)
                cells += [""] * len(header)
                yield lines.number, {key: cells[place].strip() for key, place in places.items()}
        except csv.Error as error:
            raise file.refusal(f"{error}. Close the open quote, or shorten the cell.", lines.number) from None


def _texts(lines: Lines) -> Iterator[str]:
    for line in lines:
        if _NOT_TEXT.search(line):
            raise lines.file.refusal("is not UTF-8 text. Save it as UTF-8 CSV or TSV.", lines.number)
        yield line


def _header(file: InputFile, texts: Iterator[str], names: Sequence[str]) -> tuple[str, list[str]]:
    """The first line that holds every name settles the delimiter, so nothing is guessed from the data."""
    for line in itertools.islice(texts, _ROWS_ABOVE_HEADER):
        for delimiter in _DELIMITERS:
            header = _as_header(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))
            if set(map(plain, names)) <= set(header):
                return delimiter, header
    raise file.refusal(
        f"no header row has the columns {', '.join(names)}, between tabs, commas or semicolons. "
        "Add one, or rename your columns."
    )


def _as_header(cells: list[str]) -> list[str]:
    names = list(map(plain, cells))
    while names and not names[-1]:
        names.pop()
    return names


def plain_value(cell: str) -> str:
    """`Exon` is `exon`, and `1.0` is `1`: spreadsheets and data frames change one into the other."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", plain(cell))


def plain(name: str) -> str:
    """One spelling for names that differ only in case, spacing or the encoding of a letter."""
    return " ".join(unicodedata.normalize("NFKC", name).split()).casefold()
