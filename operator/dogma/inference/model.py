"""The calls that the commands, the server and Python programs share."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from dogma.inference import finding, scoring, sequences
from dogma.inference.card import card
from dogma.inference.finding import Origin
from dogma.inference.reference import Reference
from dogma.inference.scoring import Bin, Embedding, Score
from dogma.inference.sequences import File, Sequences
from dogma.inference.variants import Effect, Variant, effects
from dogma.inference.vcf import Vcf
from dogma.tools.reader import StoreReader
from dogma_model import checkpoint, hardware, sampling
from dogma_model.base import SequenceModel
from dogma_model.effects import FLANK
from dogma_model.huggingface import folders
from dogma_model.reading import Advance, Reader, unwatched
from dogma_protocol.errors import BadInputError
from dogma_protocol.store import Store, open_store

MOST_SEGMENTS = 1024


class Model:
    """Safe to share among threads. Results come in the order of the input, as they are ready.

    `advance` is told how many more positions the model has read. Calls raise DogmaError, whose text names the cause.
    """

    def __init__(self, source: Origin | Path) -> None:
        self.origin = source if isinstance(source, Origin) else None
        if isinstance(source, Origin):
            with tempfile.TemporaryDirectory(prefix="dogma-model-") as folder:
                source.fetch(Path(folder))
                if not Path(folder, checkpoint.CONFIG).is_file() and not folders.is_export(Path(folder)):
                    remedy = "Use it with the code that trained it."
                    raise BadInputError(f"{source.candidate} is not a built-in model. {remedy}")
                network = _read(Path(folder))
        else:
            network = _read(source)
        self.network = network.to(hardware.device()).eval()

    def score(
        self, dna: Sequences, *, both_strands: bool = False, advance: Advance = unwatched
    ) -> Iterator[Score]:
        """Each record's likelihood, with every base predicted from all those before it."""
        return scoring.scores(self._reader, sequences.records(dna), both_strands, advance)

    def track(
        self, dna: Sequences, *, bin_size: int = 1, both_strands: bool = False, advance: Advance = unwatched
    ) -> Iterator[Bin]:
        """The same, along each record. A bin that has only ambiguous bases is left out."""
        _require("bin size", bin_size, 1, 1 << 40)
        return scoring.track(self._reader, sequences.records(dna), both_strands, bin_size, advance)

    def embed(
        self,
        dna: Sequences,
        *,
        segments: int = 1,
        both_strands: bool | None = None,
        advance: Advance = unwatched,
    ) -> Iterator[Embedding]:
        """The last layer's mean over each of `segments` equal parts; by default, of the strands that it trained on."""
        _require("number of segments", segments, 1, MOST_SEGMENTS)
        both = self.embeds_both(both_strands)
        return scoring.embeddings(self._reader, sequences.records(dna), both, segments, advance)

    def embedding_size(self, segments: int = 1, both_strands: bool | None = None) -> int:
        return (1 + self.embeds_both(both_strands)) * segments * self.network.feature_count

    def embeds_both(self, both_strands: bool | None) -> bool:
        return self.network.architecture.reverse_complement if both_strands is None else both_strands

    def variants(
        self,
        variants: File | Iterable[Variant],
        reference: Sequences | Reference,
        *,
        flank: int = FLANK,
        advance: Advance = unwatched,
    ) -> Iterator[Effect]:
        """The effect of each ALT allele of a VCF, or of each `Variant`, with `flank` bases on each side."""
        _require("flank", flank, 1, 1 << 24)
        if isinstance(variants, str | os.PathLike):
            with sequences.opened_alone(variants) as file:
                vcf = Vcf(file, reference, flank)
                yield from effects(self._reader, vcf.variants(), vcf.reference, flank, advance)
        else:
            genome = reference if isinstance(reference, Reference) else Reference(reference)
            yield from effects(self._reader, variants, genome, flank, advance)

    def generate(
        self, prompt: str, *, max_bytes: int = 400, temperature: float = 0.7, seed: int = 1
    ) -> bytes:
        """What the model writes after DNA, or in answer to a question. It need not be valid UTF-8."""
        asked = sampling.Prompt(sampling.frame(prompt), max_bytes, seed)
        return sampling.generate(self.network, [asked], temperature)[0]

    def export(self, folder: File) -> list[str]:
        """Writes a Hugging Face folder, which must be new or empty. Returns the names of its files."""
        return folders.write(self.network, card(self.network, self.origin), Path(folder))

    @cached_property
    def _reader(self) -> Reader:
        return Reader.fastest(self.network)


def load(
    model: File, store: Store | File | None = None, namespace: str = "default", pointer: str | None = None
) -> Model:
    """A pointer's live model, a candidate, or a folder. `store` defaults to $DOGMA_STORE, and then to .dogma."""
    return Model(finding.find(model, lambda: StoreReader(open_store(store), namespace), pointer))


def _read(folder: Path) -> SequenceModel:
    return folders.load(folder) if folders.is_export(folder) else checkpoint.load(folder)


def _require(name: str, value: int, least: int, most: int) -> None:
    if not least <= value <= most:
        raise BadInputError(f"The {name} is {value}. Give a number from {least} to {most:,}.")
