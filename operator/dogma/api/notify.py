"""`spec.notify`: who is told what."""

from typing import Literal, Self, get_args

from pydantic import Field, model_validator

from dogma.api.common import ShortName, cel
from dogma.api.workload import KeyReference
from dogma_protocol.records import Record

Occasion = Literal["Held", "Promoted", "RolledBack", "Stalled", "DeliveryFailed"]
_ONE_ADDRESS = "a receiver needs exactly one of cloudEvents and chat"


class Receiver(Record):
    """An address that gets each notice at least once. The installation must allow its Secret and its host."""

    model_config = cel(("has(self.cloudEvents) != has(self.chat)", _ONE_ADDRESS))

    name: ShortName = Field(description="What logs and Events call it.")
    cloud_events: KeyReference | None = Field(None, description="A Secret's key that holds an HTTP URL.")
    chat: KeyReference | None = Field(None, description="A Secret's key that holds a chat service's URL.")
    events: list[Occasion] = Field(list(get_args(Occasion)), max_length=8, description="What it is told of.")

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if (self.cloud_events is None) == (self.chat is None):
            raise ValueError(f"{_ONE_ADDRESS}.")
        return self
