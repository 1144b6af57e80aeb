"""A checkpoint as an OCI artifact. Its tree alone decides the manifest, so that is signed before it is pushed."""

from dogma_protocol.records import Json, canonical, digest_of
from dogma_protocol.trees import Tree

PREDICATE_TYPE = "https://dogma.dev/attestation/v1"
BUNDLE_TYPE = "application/vnd.dev.sigstore.bundle.v0.3+json"
MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"


def descriptor(media_type: str, data: bytes) -> Json:
    return {"mediaType": media_type, "digest": digest_of(data), "size": len(data)}


def manifest(tree: Tree) -> bytes:
    """Each file is a layer, as `oras` writes them, and the tree is the config. Statements hold these bytes' digest."""
    layers = [
        {
            "mediaType": "application/octet-stream",
            "digest": file.digest,
            "size": file.size,
            "annotations": {"org.opencontainers.image.title": path},
        }
        for path, file in sorted(tree.files.items())
    ]
    return canonical(
        {
            "schemaVersion": 2,
            "mediaType": MANIFEST_TYPE,
            "artifactType": "application/vnd.dogma.checkpoint.v1",
            "config": descriptor("application/vnd.dogma.tree.v1+json", tree.to_bytes()),
            "layers": layers,
        }
    )
