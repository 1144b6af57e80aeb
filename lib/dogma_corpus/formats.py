"""Tells a file's format from its content, and parses it into records."""

import json
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from dogma_corpus import chats
from dogma_corpus.files import InputFile, Lines, decompressed
from dogma_corpus.pieces import MAX_PIECE

Format = Literal["fasta", "fastq", "genbank", "jsonl", "lines", "plain"]

SEQUENCE_FORMATS = ("fasta", "fastq", "genbank")
_NAME_FIELDS = "Correct the file or, in a corpus, name the right ones in `fields`."
_FUSED_LOCUS = re.compile(r"LOCUS +(\S+\d) bp\s")
_SIGNS: dict[Format, str] = {
    "fasta": r"(?:[;#].*\n\s*)*>",
    "fastq": r"@.*\n(?:[A-Za-z.*-]*[ \t]*\n)+\+",
    "genbank": r"(?:.*\n){0,20}LOCUS {2,}\S",
    "jsonl": r"\{\s*[\"'}]|\[\s*\{\s*\"",
}


class Part(NamedTuple):
    """A record, or the next stretch of a long one."""

    id: str | None
    line: int
    text: str
    fields: Mapping[str, Any] = {}
    continues: bool = False


def sniff(start: str) -> Format:
    if "\0" not in start:
        for name, sign in _SIGNS.items():
            if re.match(sign, start):
                return name
        # JSON Lines below a comment or a broken first line must not pass for prose.
        lines = [line for line in start.split("\n") if line.strip()]
        if 2 * sum(line.startswith('{"') for line in lines) >= len(lines) > 0:
            return "jsonl"
    return "plain"


def parse(file: InputFile, layout: Format, fields: Sequence[str] = ()) -> Iterator[Part]:
    """`fields` name what holds a JSON line's text. With none, `text` or a chat does, or else every string."""
    parsers: dict[Format, Callable[[Lines], Iterator[Part]]] = {
        "fasta": _fasta,
        "fastq": _fastq,
        "genbank": _genbank,
        "jsonl": lambda lines: _jsonl(lines, fields),
        "lines": _each_line,
        "plain": _plain,
    }
    with decompressed(file) as stream:
        yield from parsers[layout]((GenBankLines if layout == "genbank" else Lines)(file, stream))


def _first_word(title: str) -> str | None:
    return next(iter(title.split(None, 1)), None)


def _fasta(lines: Lines) -> Iterator[Part]:
    from Bio.SeqIO.FastaIO import SimpleFastaParser

    def in_parts() -> Iterator[str]:
        """The parser holds a whole record, so a chromosome is handed to it under repeated titles."""
        title, size, number, fresh, comment = "", 0, 0, True, False
        while line := lines.text.readline(MAX_PIECE):
            number += fresh
            starts, fresh = fresh, line[-1] == "\n"
            if starts and line[0] in ">;# \t\ufeff":
                line = line.lstrip(" \t\ufeff") or "\n"
            if starts:
                comment = line[0] in ">;#"
            if not comment:
                if size >= MAX_PIECE:
                    size = 0
                    yield f">+{title}"
                size += len(line)
                yield line if starts else f" {line}"
            elif starts and line[0] == ">":
                title, size = f"{number} {line[1:]}", 0
                yield f">={title}"

    for title, sequence in SimpleFastaParser(in_parts()):
        number, _, name = title[1:].partition(" ")
        yield Part(_first_word(name), int(number), sequence, continues=title[0] == "+")


def _fastq(lines: Lines) -> Iterator[Part]:
    from Bio.SeqIO.QualityIO import FastqGeneralIterator

    first = 1
    try:
        for title, sequence, _ in FastqGeneralIterator(lines):
            yield Part(
                _first_word(title), first, sequence.replace(".", "N")
            )  # In a read, a dot is a failed call.
            first = lines.number
    except ValueError as error:
        raise lines.file.refusal(f"broken FASTQ: {error} Repair it or fetch it again.", first) from error


class GenBankLines(Lines):
    """Prokka lets a long name run into the length, which the parser cannot read. The two are kept as the name."""

    _is_fused = False

    def readline(self) -> str:
        line = super().readline()
        if line.startswith("LOCUS"):
            self._is_fused = bool(fused := _FUSED_LOCUS.match(line))
            if fused:
                return f"LOCUS       {fused[1]} 1 bp DNA linear UNK 01-JAN-1980\n"
        return line

    def id_of(self, record: Any) -> str:
        """Of the record that was read last."""
        is_named_so = self._is_fused and record.id == record.name
        return str(record.id).removesuffix(str(len(record.seq)) if is_named_so else "")


def _genbank(lines: Lines) -> Iterator[Part]:
    from Bio import BiopythonParserWarning
    from Bio.GenBank.Scanner import GenBankScanner

    assert isinstance(lines, GenBankLines)
    truncated = "the GenBank record does not end in //, so it is truncated. Fetch it again."
    while True:
        first = lines.number + 1
        try:
            with warnings.catch_warnings(action="ignore", category=BiopythonParserWarning):
                record = GenBankScanner().parse(lines, do_features=False)
        except (ValueError, AssertionError, IndexError) as error:
            problem = f"broken GenBank: {error}. Repair it or fetch it again."
            raise lines.file.refusal(problem, lines.number) from error
        if record is None:
            return
        if not lines.last.startswith("//"):
            raise lines.file.refusal(truncated, lines.number)
        if not record.seq.defined:
            raise lines.file.refusal(f"{record.id} has no ORIGIN. Download it with its sequence.", first)
        yield Part(
            lines.id_of(record), first, str(record.seq), {"organism": record.annotations.get("organism")}
        )


def _jsonl(lines: Lines, fields: Sequence[str]) -> Iterator[Part]:
    for line in lines:
        if line.isspace():
            continue
        try:
            record = _json_object(line)
            names = fields or (["text"] if isinstance(record.get("text"), str) else [])
            if "text" not in record and list(fields) in ([], ["text"]):
                names = [name for name in chats.FIELDS if isinstance(record.get(name), list)][:1] or names
            texts = [_text_field(record, name) for name in names] if names else _strings(record)
        except (ValueError, RecursionError) as error:
            problem = error if isinstance(error, ValueError) else "the JSON nests too deeply. Flatten it."
            raise lines.file.refusal(str(problem), lines.number) from None
        name = record.get("id")
        text = "\n".join(texts).replace("\r\n", "\n").strip()
        yield Part(str(name) if isinstance(name, str | int) else None, lines.number, text, record)


def _json_object(line: str) -> dict[str, Any]:
    remedy = "Write one JSON object a line (`jq -c '.[]'` converts an array). In a corpus, prose is `format: plain`."
    try:
        record = json.loads(line)
    except json.JSONDecodeError as error:
        raise ValueError(f"broken JSON at column {error.pos + 1}: {error.msg}. {remedy}") from None
    if not isinstance(record, dict):
        raise ValueError(f"the line is JSON, but no object. {remedy}")
    return record


def _text_field(record: dict[str, Any], name: str) -> str:
    if name not in record:
        known = ", ".join(list(record)[:10]) or "none"
        raise ValueError(f"there is no field `{name}` (it has: {known}). {_NAME_FIELDS}")
    if isinstance(record[name], list):
        return chats.text_of(record[name], name)
    if not isinstance(record[name], str | None):
        raise ValueError(f"the field `{name}` is not a string. {_NAME_FIELDS}")
    return record[name] or ""


def _strings(value: Any) -> list[str]:
    if isinstance(value, dict):
        value = [item for name, item in value.items() if name != "id"]
    if isinstance(value, list):
        return [text for item in value for text in _strings(item)]
    return [value] if isinstance(value, str) else []


def _each_line(lines: Lines) -> Iterator[Part]:
    return (Part(None, lines.number, line.strip()) for line in lines if not line.isspace())


def _plain(lines: Lines) -> Iterator[Part]:
    """One record. Trailing spaces go, and any number of blank lines is one paragraph break."""
    kept: list[str] = []
    size, first, continues, gap = 0, 1, False, ""
    for line in lines:
        if not (line := line.rstrip()):
            gap = gap and "\n\n"
            continue
        utf8(lines.file, line, lines.number)
        kept.append(gap + line)
        size, gap = size + len(line), "\n"
        if size >= MAX_PIECE:
            yield Part(None, first, "".join(kept), continues=continues)
            kept, size, first, continues = [], 0, lines.number + 1, True
    if kept:
        yield Part(None, first, "".join(kept), continues=continues)


def utf8(file: InputFile, text: str, line: int) -> bytes:
    try:
        if "\0" not in text:
            return text.encode()
    except UnicodeEncodeError:
        pass
    raise file.refusal("is not UTF-8 text. Save it as UTF-8, or declare it `kind: files`.", line)
