"""The model card of an export: what the model is, and what the ledger says of its data, gates and lineage."""

import re
from collections.abc import Iterable, Iterator, Sequence

from dogma.inference.finding import Origin
from dogma.ledger.view import CandidateHistory, LedgerView
from dogma.status.candidate import candidate_status
from dogma.tools.reader import as_read
from dogma_model.base import SequenceModel

_FRONT = """---
library_name: transformers
pipeline_tag: text-generation
tags: [dna, genomics, dogma]
---"""
_USE = """## Use

It needs torch and transformers. Its code is in this folder, under Apache-2.0.

```python
from transformers import AutoModelForCausalLM, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained(FOLDER, trust_remote_code=True)
model = AutoModelForCausalLM.from_pretrained(FOLDER, trust_remote_code=True)
inputs = tokenizer("ATGGCTAGTCCGATTACG", return_tensors="pt")
print(model(**inputs, labels=inputs["input_ids"]).loss)  # Nats for each base.
```

`AutoModel` gives the last layer, and `AutoModelForSequenceClassification` adds a new head to fine-tune. In DNA the
tokenizer ignores case and FASTA titles, reads U as T, and turns each run of ambiguity codes into `<boundary>`.
Its scores are likelihoods, and have not been validated for any clinical use."""
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$!]")


def card(model: SequenceModel, origin: Origin | None) -> str:
    shape = model.architecture
    summary = (
        f"A causal, byte-level model of DNA, evolved with DOGMA: {shape.family}, {shape.layers} layers of width "
        f"{shape.width}, {model.parameter_count():,} parameters"
        + ", trained on both strands"
        * shape.reverse_complement
    )
    if origin is None:
        past = ["It was exported from a folder, so its data, licences, gates and lineage are not known."]
    else:
        past = list(_past(origin))
    title = f"# {_plain(origin.candidate) if origin else 'A DOGMA model'}"
    return "\n\n".join([_FRONT, title, f"{summary}.", _USE, *past]) + "\n"


def _past(origin: Origin) -> Iterator[str]:
    view, past = origin.reader.find(origin.candidate, origin.pointer)
    line = list(_line(view, past))
    phases = [candidate_status(decision, each).phase for decision in [as_read(view)] for each in line]
    is_live = view.state.live is not None and view.state.live.model.checkpoint == origin.checkpoint

    yield "## Data and licences"
    names = {each.proposal.data: each.proposal.corpus for each in line}
    yield "All that these weights and their ancestors were trained on. Each licence is as its corpus declares it."
    yield _table(
        ["corpus", "source", "kind", "provenance", "origin", "licence", "bases or bytes"],
        (
            (
                names.get(digest, digest),
                s.name,
                s.kind,
                s.provenance,
                s.origin or "not stated",
                s.licence or "not stated",
                f"{s.symbols['train']:,}",
            )
            for digest in past.proposal.all_data
            for s in view.corpus(digest).sources_in("train")
        ),
    )
    if past.proposal.imported or past.proposal.inherited.unaudited:
        yield "**Its line began with an imported model, whose data is unknown and was not audited.**"

    yield "## Gates"
    standing = "was" if is_live else "was **not**"
    yield (
        f"Verdict: {phases[0]}. At export it {standing} the live model of the pointer {_plain(origin.pointer)}. "
        f"Checkpoint `{origin.checkpoint}`."
    )
    if assessment := past.assessment:
        policy = view.state.policy
        is_current = policy is not None and policy.digest == assessment.policy
        rules = (
            f"{policy.contract_label} on {view.state.corpus}"
            if policy and is_current
            else "an earlier policy"
        )
        yield f"Last judged under {_plain(rules)}, `{assessment.policy}`."
        gates = (
            (gate.name, "passed" if gate.passed else "FAILED", gate.message) for gate in assessment.gates
        )
        yield _table(["gate", "verdict", "evidence"], gates)
        yield _table(["held-out metric", "value"], ((n, f"{v:.6g}") for n, v in assessment.metrics.items()))

    yield "## Lineage"
    yield "Each model went on from the weights of the one below it."
    yield _table(
        ["candidate", "verdict", "change", "corpus", "seed"],
        (
            (p.candidate, phase, p.mutation.describe(), p.corpus, p.seed)
            for p, phase in zip((each.proposal for each in line), phases, strict=True)
        ),
    )
    yield _table(["setting", "value"], (past.proposal.hyperparameters | past.proposal.budget).items())


def _line(view: LedgerView, past: CandidateHistory | None) -> Iterator[CandidateHistory]:
    while past:
        yield past
        past = view.candidate(parent.candidate) if (parent := past.proposal.parent) else None


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *([_plain(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _plain(value: object) -> str:
    """Nobody's text may become markup."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(str(value).split()))
