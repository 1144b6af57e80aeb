"""What can be checked without building. `make e2e` builds the images and runs them."""

import subprocess
import sys

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from images.build import RECIPES, ROOT


def needed_for(extra):
    listed = subprocess.check_output([sys.executable, "images/requirements.py", extra], cwd=ROOT, text=True)
    return {canonicalize_name(wanted.name): wanted for wanted in map(Requirement, listed.splitlines())}


def test_an_extra_within_an_extra_is_expanded_and_not_asked_of_the_index():
    needed = needed_for("cluster")
    assert {"boto3", "kopf"} <= needed.keys()
    assert not {"dogma-operator", "torch"} & needed.keys()


@pytest.mark.parametrize("extra", ["cluster", "deliver", "train"])
def test_what_an_image_needs_is_pinned_within_its_range(extra):
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = {canonicalize_name(name): version for name, _, version in (line.partition("==") for line in lines)}
    assert [
        name for name, wanted in needed_for(extra).items() if pins.get(name, "0") not in wanted.specifier
    ] == []
    assert needed_for(extra).keys() <= pins.keys()


@pytest.mark.parametrize("role", ["trainer", "evaluator"])
def test_a_workload_installs_nothing_of_its_own_and_ends_unprivileged(role):
    recipe = RECIPES[role]
    stages = [stage.strip().splitlines() for stage in recipe.dockerfile.read_text().split("\nFROM ")]
    [steps] = [lines[1:] for lines in stages if lines[0] == f"workload AS {recipe.target}"]
    assert steps[-2:] == ["USER 65532:65532", f'ENTRYPOINT ["python", "-m", "dogma_{role}"]']
    assert all(step.startswith("RUN rm ") for step in steps[:-2])
