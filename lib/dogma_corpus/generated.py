"""Text sampled from one of our own models, which must never pass for a real anchor."""

import hashlib
import json
import re
from collections.abc import Iterable
from pathlib import Path

from dogma_corpus.files import InputFile, decompressed
from dogma_protocol.builds import SAMPLES
from dogma_protocol.errors import BadInputError
from dogma_protocol.records import Digest, Stored, hex_of
from dogma_protocol.store import CHUNK_BYTES, Store

_MARK = re.compile(rb'dogmaCheckpoint\\?"\s{0,8}:\s{0,8}\\?"(sha256:[0-9a-f]{64})')
_LONGEST_MARK, _LONGEST_HEADER = 128, 1024
_TRACED = re.compile(rb'"checkpoint"\s{0,8}:\s{0,8}"(sha256:[0-9a-f]{64})"')
_OUTPUT = re.compile(rb'"output"\s{0,8}:\s{0,8}"')
_TRACE_HEADER = re.compile(rb"(?=[^\n{]*\bcheckpoint\b)(?=[^\n{]*\boutput\b)[^\n{]*[,;\t]")
_DIGEST = re.compile(rb"sha256:[0-9a-f]{64}")


class Samples(Stored):
    """Remembers samples by fingerprint, for when a file of them has lost its other fields."""

    checkpoint: Digest
    fingerprints: list[str]


def write_samples(
    store: Store, path: Path, samples: Iterable[str], *, checkpoint: str, prompt: str, **settings: float
) -> None:
    """Adds samples to a JSON Lines file that a corpus can name as a synthetic `text` source.

    `checkpoint` is the digest of the model that wrote them. `settings`, such as the seed and the
    temperature, are recorded beside each. A file that holds anything else is left alone.
    """
    texts = [sample.encode(errors="replace").decode() for sample in samples]
    fingerprints = [fingerprint(text) for text in texts]
    known = Samples(checkpoint=checkpoint, fingerprints=fingerprints)
    about = {"format": 1, "dogmaCheckpoint": checkpoint, "prompt": prompt, **settings}
    try:
        with path.open("a+b") as file:
            file.seek(0)
            if (first := file.readline(CHUNK_BYTES)) and not (first.startswith(b"{") and _MARK.search(first)):
                raise BadInputError(f"{path} exists and is no file of samples. Choose another file.")
            store.create(SAMPLES + hex_of(known.identity()), [known.to_bytes()])
            file.seek(max(file.seek(0, 2) - 1, 0))
            file.write(b"" if file.read() in (b"", b"\n") else b"\n")
            file.writelines(json.dumps(about | {"text": text}).encode() + b"\n" for text in texts)
    except OSError as error:
        raise BadInputError(f"Cannot write {path}: {error.strerror}. Choose another file.") from error


def fingerprint(text: str) -> str:
    return hashlib.sha256("".join(text.split()).encode(errors="replace")).hexdigest()[:16]


def known_samples(store: Store) -> dict[str, str]:
    """The checkpoint behind each fingerprint."""
    saved = (store.get_record(key, Samples) for key in store.list(SAMPLES))
    return {mark: samples.checkpoint for samples in saved for mark in samples.fingerprints}


def checkpoints_in(file: InputFile, *, traces: bool = True) -> set[str]:
    """Searches the bytes, so that samples show wherever they stand, in a file of any format.

    A server's trace is a sample too if it kept the `output`, also once it has been made a table.
    """
    found: set[bytes] = set()
    traced: set[bytes] = set()
    with decompressed(file) as stream:
        tail, is_table, has_output = b"", False, False
        while chunk := stream.read(CHUNK_BYTES):
            is_table |= not tail and bool(_TRACE_HEADER.match(chunk[:_LONGEST_HEADER]))
            text, tail = tail + chunk, chunk[-_LONGEST_MARK:]
            found.update(_MARK.findall(text))
            if traces:
                traced.update((_DIGEST if is_table else _TRACED).findall(text))
                has_output = has_output or is_table or bool(_OUTPUT.search(text))
    return {digest.decode() for digest in found | (traced if has_output else set())}
