"""Curves and candidates as CSV."""

import csv
import io
import json

from click.testing import CliRunner

from dogma.cli.commands.curves import curves
from dogma.cli.views import rows
from tests.inference.test_commands import shop  # noqa: F401


def read(command, *arguments):
    printed = CliRunner().invoke(command, [*arguments, "-o", "csv"], catch_exceptions=False).stdout
    return list(csv.DictReader(io.StringIO(printed)))


def test_a_curve_goes_on_where_its_parents_ended(shop):  # noqa: F811
    for name, losses in (("evolve-2", [2.5, 2]), ("evolve-3", [1.5, float("nan")])):
        shop.trained[name] = {"curve": [{"done": 100 * n, "loss": loss} for n, loss in enumerate(losses, 1)]}
        shop.promote()
    assert len(read(curves, "dna")) == 4
    assert [list(row.values()) for row in read(curves, "dna", "evolve-3")] == [
        ["evolve-3", "evolve-2", "100", "300", "1.5"],
        ["evolve-3", "evolve-2", "200", "400", ""],
    ]


def test_a_trainer_may_mean_something_else_by_curve(shop):  # noqa: F811
    shop.trained["evolve-2"] = {"curve": "roc.png"}
    assert shop.promote().candidate == "evolve-2" and read(curves, "dna") == []


def test_records_are_flattened_and_their_text_is_no_formula():
    records = [{"name": "=1+1", "a": {"b": -1.5}, "list": [1]}, {"name": 'x,"y"\nz', "a": {"c": [1, 2]}}]
    first, second = csv.DictReader(io.StringIO("\n".join(rows.flat_csv(records, without={"list"}))))
    assert first == {"name": "'=1+1", "a.b": "-1.5", "a.c": ""}
    assert (second["name"], json.loads(second["a.c"])) == ('x,"y"\\nz', [1, 2])
