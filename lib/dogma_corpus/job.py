"""The build Job. It holds the sources' credentials, and never the store's."""

import gc
import tempfile
from pathlib import Path

from dogma_corpus import generated
from dogma_corpus.assembly import Assembly
from dogma_corpus.inputs import Access
from dogma_corpus.pieces import Advance
from dogma_corpus.spec import ContentSpec, blame_in_resource
from dogma_protocol import documents, workload
from dogma_protocol.builds import SOURCES, BuildRequest, BuildResult
from dogma_protocol.errors import DogmaError
from dogma_protocol.store.folder import FolderStore


def build(request: BuildRequest, folders: workload.Folders, sources: Path) -> BuildResult:
    """A fault in the sources is a result, so that status can show it."""
    declared = documents.validate(ContentSpec, request.spec)
    access = Access(sources, request.endpoint, request.region, is_confined=True)
    with tempfile.TemporaryDirectory(prefix="dogma-build-") as scratch:
        try:
            assembly = Assembly(declared, blame_in_resource, access, request.related, Path(scratch))
            if assembly.input == request.known:
                return BuildResult(input=assembly.input)
            samples = generated.known_samples(FolderStore(folders.inputs))
            assembled = assembly.run(folders.inputs, samples, folders.outputs, _announce)
        except DogmaError as error:
            print(error)
            return BuildResult(refusal=str(error))
    (folders.outputs / "report.json").write_bytes(assembled.report.to_bytes())
    return assembled.result


def _announce(step: str, total: int | None) -> Advance:
    print(f"{step}...")
    return lambda _: None


def _work(folders: workload.Folders) -> None:
    gc.set_threshold(500_000)  # Rows come and go by the million, and hold no cycles.
    folders.report_result(build(folders.request(BuildRequest), folders, Path(SOURCES)))


if __name__ == "__main__":
    workload.run(_work)
