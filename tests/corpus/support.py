"""Sequences, prose and a workbench for building and auditing small corpora."""

import io
import json
import random
import zipfile
from itertools import count

from dogma_corpus.assembly import PROMPTS
from dogma_corpus.audit import audit
from dogma_corpus.build import build
from dogma_corpus.pieces import read_pieces
from dogma_corpus.shards import read_index
from dogma_protocol import trees
from dogma_protocol.contract import DETECTOR_VERSIONS
from dogma_protocol.messages import AuditRequest
from dogma_protocol.store import open_store


def dna(seed, size, weights=(1, 1, 1, 1)):
    return "".join(random.Random(f"dna {seed}").choices("ACGT", weights, k=size))


def prose(seed, words):
    rng = random.Random(f"prose {seed}")
    return " ".join("".join(rng.choices("bdefhiklmnoprsv", k=rng.randint(3, 8))) for _ in range(words))


def reverse_complement(bases):
    return bases.translate(str.maketrans("ACGT", "TGCA"))[::-1]


def fasta(width=60, **records):
    return "".join(
        f">{name} a description\n"
        + "".join(bases[at : at + width] + "\n" for at in range(0, len(bases), width))
        for name, bases in records.items()
    )


def jsonl(*texts):
    return "".join(json.dumps(text if isinstance(text, dict) else {"text": text}) + "\n" for text in texts)


def zipped(members):
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return sink.getvalue()


def request(detector="homology", prompts=PROMPTS):
    return AuditRequest(detector=detector, version=DETECTOR_VERSIONS[detector], prompts=prompts)


class Bench:
    def __init__(self, folder):
        self.folder = folder
        self.store = open_store(str(folder / "store"))
        self._numbers = count()

    def write(self, content, name=None):
        path = self.folder / (name or f"file-{next(self._numbers)}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def source(self, name, content=None, kind="dna", **fields):
        path = {} if content is None else {"path": self.write(content).name}
        return {"name": name, "kind": kind, "provenance": "real", "origin": "a test", **path, **fields}

    def describe(self, *sources, **fields):
        spec = {"name": "corpus", "version": str(next(self._numbers)), "sources": sources, **fields}
        return self.write(json.dumps(spec, indent=1), "corpus.yaml")

    def build(self, *sources, **fields):
        return build(self.describe(*sources, **fields), self.store)

    def fetch(self, digest):
        folder = self.folder / f"tree-{next(self._numbers)}"
        trees.fetch(self.store, digest, folder)
        return folder

    def pieces(self, built, split):
        if split in ("train", "sealed"):
            folder = self.fetch(getattr(built.corpus, split))
        else:
            folder = self.fetch(built.corpus.held_out) / split
        sources = [source for source in read_index(folder).sources if source.kind != "files"]
        return [piece for source in sources for piece in read_pieces(folder / source.name)]

    def texts(self, built, split):
        return [piece.symbols.decode() for piece in self.pieces(built, split)]

    def audit(self, data, held_out, detector="homology", prompts=PROMPTS):
        folders = self.fetch(data.corpus.train), self.fetch(held_out.corpus.held_out)
        return audit(request(detector, prompts), *folders, lambda done, total: None)
