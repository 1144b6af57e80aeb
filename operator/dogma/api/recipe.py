"""What Cycles and Candidates both say: which data to train on, and how."""

from typing import Self

from pydantic import Field, ValidationError, model_validator

from dogma.api.common import CorpusReference, Name, PassedThrough, Seed
from dogma.api.workload import Workload
from dogma_protocol import builtin, documents
from dogma_protocol.records import Json, Record, canonical, digest_of, plain_numbers

_BUILT_IN_SCHEMAS: dict[str, type[Record]] = {
    "architecture": builtin.Architecture,
    "hyperparameters": builtin.Hyperparameters,
    "budget": builtin.Budget,
}


class Recipe(Record):
    live_pointer: Name = Field(description="The LivePointer whose gate it tries to pass.")
    data: CorpusReference = Field(description="The corpus whose train split is used, as name:version.")
    architecture: PassedThrough = Field({}, description="For the built-in trainer: family, width and layers.")
    hyperparameters: PassedThrough = Field({}, description="Passed to the trainer, which must use them.")
    budget: PassedThrough = Field({}, description="How much to train. For the built-in trainer: bytes.")
    seed: Seed = Field(1, description="Fixes every choice. A Cycle derives one for each round from it.")
    trainer: Workload = Field(Workload(), description="What trains. Default: the built-in trainer.")

    @model_validator(mode="after")
    def _suits_the_built_in_trainer(self) -> Self:
        for section, schema in _BUILT_IN_SCHEMAS.items():
            try:
                self.completed(section, getattr(self, section))
            except ValidationError as error:
                path, message = documents.explain(schema, error.errors()[0])
                raise documents.FieldError((section, *path), message) from None
        return self

    def completed(self, section: str, given: Json) -> Json:
        """With the built-in trainer's defaults filled in, so that the ledger says what was really asked."""
        if self.trainer.is_built_in:
            given = documents.validate(_BUILT_IN_SCHEMAS[section], given).to_json()
        return dict(plain_numbers(given))

    def shape_of(self, architecture: Json) -> str:
        return (
            built_in_shape(architecture) if self.trainer.is_built_in else digest_of(canonical(architecture))
        )


def built_in_shape(architecture: Json) -> str:
    """A digest that an option added to the built-in trainer leaves alone, or upgrading would retrain."""
    parsed = documents.validate(builtin.Architecture, architecture)
    essential = parsed.model_dump(include={"family", "width", "layers"})
    return digest_of(canonical(essential | parsed.model_dump(exclude_defaults=True)))
