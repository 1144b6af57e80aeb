"""An artifact by digest, its signed statement as a referrer, and a tag that moves."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from dogma_deliverer.registry import Repository
from dogma_deliverer.stamps import Stamp
from dogma_protocol import artifacts, trees
from dogma_protocol.artifacts import BUNDLE_TYPE, MANIFEST_TYPE, descriptor
from dogma_protocol.errors import DogmaError
from dogma_protocol.messages import DeliverRequest
from dogma_protocol.records import Json, canonical, digest_of
from dogma_protocol.targets import Oci

_INDEX_TYPE = "application/vnd.oci.image.index.v1+json"
_MAX_MANIFEST_BYTES = 4 << 20  # All that a registry is bound to accept.
_PARALLEL_UPLOADS = 4


def deliver(request: DeliverRequest, checkpoint: Path) -> str:
    settings, stamp = Oci.model_validate(request.settings), Stamp.of(request)
    tree = trees.describe(checkpoint, ".")
    if digest_of(tree.to_bytes()) != request.checkpoint:
        raise DogmaError(f"The files in {checkpoint} are not {request.checkpoint}. Run `dogma verify`.")
    if len(manifest := artifacts.manifest(tree)) > _MAX_MANIFEST_BYTES:
        raise DogmaError(
            f"{len(tree.files):,} files are too many for one manifest. Have the trainer pack them."
        )
    repository, digest = Repository(settings), digest_of(manifest)

    repository.put_blob(request.checkpoint, tree.to_bytes())
    paths = {file.digest: checkpoint / path for path, file in tree.files.items()}
    with ThreadPoolExecutor(_PARALLEL_UPLOADS) as pool:
        list(pool.map(repository.put_blob, paths, paths.values()))
    # A tag for each revision also keeps a registry from collecting a model that pods still ask for by digest.
    repository.put_manifest(f"{settings.tag}-{stamp}", manifest)
    if request.attestation:  # Before the tag moves, for those who admit only what is signed.
        _attach(repository, manifest, request.attestation)
    stamp.require_newest(_move_tag(repository, settings.tag, stamp), f"{settings.repository}:{settings.tag}")
    return f"{settings.repository}@{digest}"


def _move_tag(repository: Repository, tag: str, stamp: Stamp) -> list[str]:
    """A tag cannot be compared and swapped, so whoever writes it looks again, and leaves it on the newest revision."""
    written = None
    while True:
        stamps = [each.removeprefix(f"{tag}-") for each in repository.tags() if each.startswith(f"{tag}-")]
        if (newest := stamp.newest_among(stamps)) == written:
            return stamps
        if (manifest := repository.manifest(f"{tag}-{newest}", MANIFEST_TYPE)) is None:
            raise DogmaError(f"The registry has lost the tag {tag}-{newest}. Check its rules of retention.")
        repository.put_manifest(tag, manifest)
        written = newest


def _attach(repository: Repository, subject: bytes, attestation: Json) -> None:
    bundle, empty = canonical(attestation), b"{}"
    about = {
        "artifactType": BUNDLE_TYPE,
        "annotations": {
            "dev.sigstore.bundle.content": "dsse-envelope",
            "dev.sigstore.bundle.predicateType": artifacts.PREDICATE_TYPE,
        },
    }
    parts = {
        "config": descriptor("application/vnd.oci.empty.v1+json", empty),
        "layers": [descriptor(BUNDLE_TYPE, bundle)],
        "subject": descriptor(MANIFEST_TYPE, subject),
    }
    manifest = canonical({"schemaVersion": 2, "mediaType": MANIFEST_TYPE} | about | parts)
    for blob in (empty, bundle):
        repository.put_blob(digest_of(blob), blob)
    if repository.put_manifest(digest_of(manifest), manifest):
        return
    # In a registry from before the referrers API, clients keep the list under a tag.
    tag, entry = digest_of(subject).replace(":", "-"), descriptor(MANIFEST_TYPE, manifest) | about
    listed = json.loads(repository.manifest(tag, _INDEX_TYPE) or b"{}").get("manifests") or []
    if all(each["digest"] != entry["digest"] for each in listed):
        index = {"schemaVersion": 2, "mediaType": _INDEX_TYPE, "manifests": [*listed, entry]}
        repository.put_manifest(tag, canonical(index))
