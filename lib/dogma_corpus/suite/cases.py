"""Reads regression cases from tables."""

from collections.abc import Iterable
from pathlib import Path

from dogma_corpus.files import InputFile
from dogma_corpus.shards import ShardWriter
from dogma_corpus.suite import tables
from dogma_corpus.suite.stored import CASES_FILE, Case, Cases

MAX_CASES = 1000
MAX_CHARACTERS = 1000
_COLUMNS = {name: name for name in Case.model_fields}
_CRITICAL = {"": True, "true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def read(files: Iterable[InputFile]) -> list[Case]:
    cases: dict[str, Case] = {}
    for file in files:
        before = len(cases)
        for line, cells in tables.rows(file, _COLUMNS, ["name", "prompt"]):
            if problem := _problem(cells, cases):
                raise file.refusal(problem, line)
            critical = _CRITICAL[cells.pop("critical", "").casefold()]
            given = {key: cell for key, cell in cells.items() if cell or key == "prompt"}
            cases[cells["name"]] = Case(**given, critical=critical)
        if len(cases) == before:
            raise file.refusal("has no case below its header. Add one, or remove the file.")
    return [cases[name] for name in sorted(cases)]


def write(cases: list[Case], folder: Path) -> None:
    """A record is a prompt with its right answer: the answer alone may be a word that any text holds."""
    with ShardWriter(folder) as writer:
        for case in cases:
            gap = " " if case.prompt.upper().strip("ACGT") else ""
            writer.add(case.name, 0, f"{case.prompt}{gap}{case.contains or case.prefer}".encode())
    (folder / CASES_FILE).write_bytes(Cases(cases=cases).to_bytes())


def _problem(cells: dict[str, str], earlier: dict[str, Case]) -> str | None:
    if len(earlier) == MAX_CASES:
        return f"there are over {MAX_CASES:,} cases. Keep fewer."
    if max(map(len, cells.values())) > MAX_CHARACTERS:
        return f"a cell is over {MAX_CHARACTERS:,} characters. Shorten it."
    if not cells["name"] or cells["name"] in earlier:
        return "the case's name is empty or taken. Give each case its own."
    if [key for key in ("contains", "prefer", "over") if cells.get(key)] not in (
        ["contains"],
        ["prefer", "over"],
    ):
        return "the case needs either `contains`, or both `prefer` and `over`. Fill in just those."
    if cells.get("prefer") and cells["prefer"] == cells["over"]:
        return "`prefer` and `over` are the same, so the case could never pass. Change one."
    if (critical := cells.get("critical", "")).casefold() not in _CRITICAL:
        return f"`critical` is {critical[:40]!a}. Write yes or no."
    return None
