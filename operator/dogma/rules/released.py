"""The rules of earlier releases, as they differ from today's. Only `dogma verify` uses them."""

from dataclasses import replace

from dogma.api.rounds import Gate
from dogma.rules import promotion
from dogma.rules.promotion import Circumstances, Verdict
from dogma.rules.versions import CURRENT, Rules


def _verdict_1(gates: list[Gate], given: Circumstances) -> Verdict:
    """A first import needed no approval."""
    is_first_import = given.is_import and not given.has_live_model
    return promotion.verdict(gates, replace(given, needs_approval=False) if is_first_import else given)


BY_VERSION = {1: Rules(1, CURRENT.gates, _verdict_1), CURRENT.version: CURRENT}
