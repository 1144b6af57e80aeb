"""Builds the operator, deliverer, trainer and evaluator images with Docker or Buildah: `python -m images.build`."""

import argparse
import ast
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Recipe:
    dockerfile: Path
    target: str = ""  # The stage to build, if the file makes several images.


_WORKLOADS = ROOT / "images/workload.Dockerfile"
RECIPES = {
    "operator": Recipe(ROOT / "operator/Dockerfile"),
    "deliverer": Recipe(ROOT / "operator/Dockerfile", "deliverer"),
    "trainer": Recipe(_WORKLOADS, "trainer"),
    "evaluator": Recipe(_WORKLOADS, "evaluator"),
}


@dataclass(frozen=True)
class Builder:
    """Docker or Buildah, whose commands for building and pushing agree."""

    command: Sequence[str]
    build_options: Sequence[str] = ()

    @classmethod
    def find(cls) -> "Builder":
        if shutil.which("docker") and not subprocess.run(["docker", "info"], capture_output=True).returncode:
            return cls(["docker"])
        if shutil.which("buildah"):
            return cls(["buildah"])
        sys.exit("Building images needs a running Docker, or Buildah.")

    @property
    def is_buildah(self) -> bool:
        return self.command[0] == "buildah"

    def run(self, *arguments: str | Path) -> None:
        subprocess.run([*self.command, *arguments], check=True, stdout=sys.stderr)

    def build(self, recipe: Recipe, name: str, arguments: Mapping[str, str], context: Path = ROOT) -> str:
        """Returns the image's id."""
        options = [f"--build-arg={key}={value}" for key, value in arguments.items() if value]
        options += [f"--file={recipe.dockerfile}", *([f"--target={recipe.target}"] if recipe.target else [])]
        options += [*self.build_options, *(["--layers"] if self.is_buildah else [])]
        with tempfile.TemporaryDirectory() as scratch:
            made, pip = Path(scratch, "id"), self._pip_settings(Path(scratch))
            self.run("build", *options, *pip, f"--iidfile={made}", "--tag", name, context)
            return made.read_text().strip().removeprefix("sha256:")

    def _pip_settings(self, scratch: Path) -> list[str]:
        """Lends the build this machine's package index, certificates and (Buildah only) local wheels."""
        listed = subprocess.check_output([sys.executable, "-m", "pip", "config", "list"], text=True)
        pairs = [line.split("=", 1) for line in listed.splitlines()]
        pip = {
            key.removeprefix(section): ast.literal_eval(value)
            for section in ("global.", "install.", ":env:.")
            for key, value in pairs
            if key.startswith(section)
        }
        settings: dict[str, str] = {
            key: pip[key] for key in ("index-url", "trusted-host", "proxy") if key in pip
        }
        options = [f"--secret=id=pip.conf,src={scratch / 'pip.conf'}"]
        if "cert" in pip:
            settings["cert"] = "/run/secrets/pip.pem"
            options.append(f"--secret=id=pip.pem,src={pip['cert']}")
        if self.is_buildah:
            wheels = [Path(link) for link in pip.get("find-links", "").split() if Path(link).is_dir()]
            settings["find-links"] = " ".join(f"/run/wheels/{number}" for number in range(len(wheels)))
            options += [f"--volume={path.resolve()}:/run/wheels/{n}:ro" for n, path in enumerate(wheels)]
        lines = [f"{key} = {value}\n" for key, value in settings.items() if value]
        (scratch / "pip.conf").write_text("".join(["[global]\n", *lines]))
        return options


def main() -> None:
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", default="", help="goes before each name: a registry and a slash")
    parser.add_argument("--tag", default=version)
    parser.add_argument("--base", default="", help="a Debian image with Python 3.11 or later")
    parser.add_argument("--torch-index", default="", help="an index that has torch's CPU wheels")
    parser.add_argument("--cuda", action="store_true", help="also build the two -cuda images")
    parser.add_argument("--cuda-torch-index", default="", help="an index of torch's wheels for an older CUDA")
    parser.add_argument("--platform", default="linux/amd64", help="that of the cluster's nodes")
    parser.add_argument("--push", action="store_true")
    options = parser.parse_args()
    if options.push and not options.prefix:
        parser.error("--push needs --prefix, or the images would go to the default registry.")

    builder = replace(Builder.find(), build_options=[f"--platform={options.platform}"])
    wanted: dict[str, tuple[str, dict[str, str]]] = {role: (role, {}) for role in ("operator", "deliverer")}
    for role in ("trainer", "evaluator"):
        wanted[role] = (role, {"TORCH_INDEX": options.torch_index})
        if options.cuda:
            wanted[f"{role}-cuda"] = (role, {"TORCH": "cuda", "TORCH_INDEX": options.cuda_torch_index})
    try:
        for variant, (role, arguments) in wanted.items():
            name = f"{options.prefix}dogma-{variant}:{options.tag}"
            builder.build(RECIPES[role], name, {"BASE": options.base, **arguments})
            if options.push:
                builder.run("push", name)
            print(name)
    except subprocess.CalledProcessError as error:
        sys.exit(f"{error.cmd[0]} failed; its output is above.")


if __name__ == "__main__":
    main()
