import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from dogma_deliverer.editing import with_value
from dogma_protocol import documents
from dogma_protocol.errors import BadInputError
from dogma_protocol.targets import Git, Mlflow, Oci

_TWO = "metadata: {name: a}\nspec:\n  v: 1\n---\nkind: Deployment\nmetadata: {name: b}\nspec:\n  v: OLD\n"


@pytest.mark.parametrize(
    ("text", "key", "written"),
    [
        ("# why\na:\n    b:   OLD   # keep\n\n\nc: [1,   2]", "a.b", "sha256:1"),
        ("\ufeffé: 😀\r\na: OLD\t# keep\r\n", "a", "sha256:1"),
        ("a: &model !!str OLD\nb: *model\n", "a", "sha256:1"),
        ("a: {b: OLD}\n", "a.b", '"sha256:1"'),
        ("env:\n- name: X\n  value: 1\n- name: MODEL\n  value: OLD\n", "env.name=MODEL.value", "sha256:1"),
        ("env:\n- x\n- OLD\n", "env.1", "sha256:1"),
        ("annotations:\n  dogma.dev/checkpoint: OLD\n", r"annotations.dogma\.dev/checkpoint", "sha256:1"),
        (_TWO, "kind=Deployment.spec.v", "sha256:1"),
        (_TWO, r"metadata\.name=b.spec.v", "sha256:1"),
        ("---\n---\nx: 1\n---\ny: OLD\n", "y", "sha256:1"),
    ],
)
def test_only_the_value_changes(text, key, written):
    assert with_value(text, key, "sha256:1", "f") == text.replace("OLD", written)


@pytest.mark.parametrize(
    ("old", "value", "new"),
    [
        ('{\n\t"a": null,\n\t"b": 1e3\n}', "x", '{\n\t"a": "x",\n\t"b": 1e3\n}'),
        ('{"a":3}', "4", '{"a":4}'),
        ('a: "3"', "4", 'a: "4"'),
        ("a: old", "4", 'a: "4"'),
        ("a: old", "no", 'a: "no"'),
        ("a: 'old'", "it's", "a: 'it''s'"),
        ("a:\nb: 1", "x", "a: x\nb: 1"),
        ("a: # later\n", "x", "a: x # later\n"),
    ],
)
def test_a_value_keeps_its_quotes_and_its_type(old, value, new):
    assert with_value(old, "a", value, "f") == new


@given(st.text(), st.sampled_from(["x", "'x'", '"x"', ""]))
def test_any_text_stays_text(value, old):
    assert yaml.safe_load(with_value(f"a: {old}\nb: 1\n", "a", value, "f")) == {"a": value, "b": 1}
    assert json.loads(with_value('{"a": "", "b": 1}', "a", value, "f")) == {"a": value, "b": 1}


@pytest.mark.parametrize(
    ("text", "key", "refusal"),
    [
        ("", "a", "f has no a"),
        ("a: 1", "a.b", "f has no a.b"),
        (_TWO, "spec.v", "2 times"),
        ("a: 1\na: 2", "a", "2 times"),
        ("a: [1]", "a", "Make it a plain value"),
        ("b: &x 1\na: *x", "a", "an alias"),
        ("a: |\n  text\n", "a", "a block"),
        ("{{- if .Values.a }}\na: 1", "a", "not a template"),
    ],
)
def test_a_place_that_is_missing_or_in_doubt_is_refused(text, key, refusal):
    with pytest.raises(BadInputError, match=refusal):
        with_value(text, key, "x", "f")


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (Git, {"url": "https://robot:hunter2@example.com/a.git", "path": "a", "key": "a"}),
        (Git, {"url": "https://hunter2@example.com/a.git", "path": "a", "key": "a"}),
        (Mlflow, {"url": "https://robot:hunter2@example.com", "model": "a"}),
        (Oci, {"repository": "robot:hunter2@example.com/a"}),
    ],
)
def test_an_address_with_a_credential_is_refused_unprinted(kind, settings):
    with pytest.raises(ValidationError) as refusal:
        documents.validate(kind, settings)
    message = documents.explain(kind, refusal.value.errors()[0])[1]
    assert message.startswith("is not a")
    assert "hunter2" not in message
