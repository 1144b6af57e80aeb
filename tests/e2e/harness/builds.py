"""The real Dockerfiles, built for a test run."""

import hashlib
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from images.build import RECIPES, Builder, Recipe
from tests.infrastructure.tools import TOOLS, tool

HERE = Path(__file__).parent
LAYOUT = TOOLS / "e2e/layout"
_SOURCE_LAYERS = 4  # The last of each image: small, and new after every edit. The evaluator has one more.
# A store of its own, and no container runtime: all that it needs is root.
OWN_BUILDAH = Builder(
    ["buildah", f"--root={TOOLS / 'e2e/buildah'}", f"--runroot={TOOLS / 'e2e/buildah-run'}"],
    ["--isolation=chroot", "--pull-never"],
)


def build_product(builder, base="", torch_index=""):
    """Each image's local name and id, by its key in the chart's values."""
    built = {}
    for role, recipe in RECIPES.items():
        name = f"localhost/dogma-{role}:e2e"
        arguments = {"BASE": base, "TORCH_INDEX": "" if role == "operator" else torch_index}
        built[role] = name, builder.build(recipe, name, arguments)
    return built


def build_without_registry(torch_index=""):
    """The product on a Debian base made here, SeaweedFS from conda-forge, and the pods' pause image."""
    base = _once("python", _bootstrap_debian, "python3", "python3-venv", "ca-certificates", "libstdc++6")[0]
    return {
        **build_product(OWN_BUILDAH, base, torch_index),
        "seaweedfs": _once("seaweedfs", _gather, tool("weed"), BASE=base),
        "pause": _once("pause", _gather),
    }


def build_released(source):
    """The operator's image of an earlier release, on the libraries of today's. It needs no network."""
    name, recipe = "localhost/dogma-released:e2e", Recipe(HERE / "released.Dockerfile")
    return name, OWN_BUILDAH.build(recipe, name, {"BASE": "localhost/dogma-operator:e2e"}, source)


def publish_to_layout(built):
    """Writes the images where the node's registry finds them. Returns each one's `name:tag` there."""
    references = {}
    for role, (name, identity) in built.items():
        # A tag of its own for each build makes `helm upgrade` restart what changed, and only that.
        references[role] = f"dogma-{role}:{'1' if role == 'pause' else identity[:12]}"
        if references[role] not in layout_tags():
            _keep_heavy_layers(name, _SOURCE_LAYERS + (role == "evaluator"))
            OWN_BUILDAH.run("push", "--quiet", name, f"oci:{LAYOUT}:{references[role]}")
    return references


def layout_tags():
    index = LAYOUT / "index.json"
    manifests = json.loads(index.read_text())["manifests"] if index.exists() else []
    return {m.get("annotations", {}).get("org.opencontainers.image.ref.name"): m["digest"] for m in manifests}


def blob(digest):
    return LAYOUT / "blobs/sha256" / digest.removeprefix("sha256:")


def _keep_heavy_layers(name, source_layers):
    """Buildah compresses every layer at every push to a layout, unless it finds it there uncompressed."""
    described = json.loads(subprocess.check_output([*OWN_BUILDAH.command, "inspect", "--type=image", name]))
    layers = described["OCIv1"]["rootfs"]["diff_ids"]
    if all(blob(layer).exists() for layer in layers[:-source_layers] or layers):
        return
    (LAYOUT / "blobs/sha256").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=LAYOUT) as scratch:
        OWN_BUILDAH.run("push", "--quiet", "--disable-compression", name, f"dir:{scratch}")
        for layer in set(layers):
            Path(scratch, blob(layer).name).replace(blob(layer))


def deliver(builder, context, prefix, base, torch_index):
    """Builds the product for a cluster of the user's. Pushes it below `prefix`, or loads it into kind."""
    images = {}
    for role, (name, identity) in build_product(builder, base, torch_index).items():
        images[role] = image = f"{prefix or 'localhost/'}dogma-{role}:{identity[:12]}"
        builder.run("tag", name, image)
        if prefix:
            builder.run("push", image)
            continue
        with tempfile.TemporaryDirectory() as scratch:
            archive = Path(scratch, "image.tar")
            if builder.is_buildah:
                builder.run("push", image, f"docker-archive:{archive}:{image}")
            else:
                builder.run("save", f"--output={archive}", image)
            load = ["kind", "load", "image-archive", archive, f"--name={context.removeprefix('kind-')}"]
            subprocess.run(load, check=True)
    return images


def _once(target, fill_context, *contents, **arguments):
    dockerfile = HERE / f"{target}.Dockerfile"
    recipe = hashlib.sha256(f"{dockerfile.read_text()}{contents}{arguments}".encode()).hexdigest()
    name = f"localhost/e2e-{target}:{recipe[:12]}"
    query = [*OWN_BUILDAH.command, "images", "--quiet", name]
    if identity := subprocess.run(query, capture_output=True, text=True).stdout.strip():
        return name, identity
    with tempfile.TemporaryDirectory() as context:
        fill_context(Path(context), *contents)
        return name, OWN_BUILDAH.build(Recipe(dockerfile), name, arguments, Path(context))


def _bootstrap_debian(context, *packages):
    include = f"--include={','.join(packages)}"
    command = ["mmdebstrap", "--quiet", "--variant=essential", include, "bookworm", context / "root.tar"]
    subprocess.run(command, check=True)


def _gather(context, *programs):
    for program in [shutil.which("busybox"), *programs]:
        shutil.copy(program, context)
