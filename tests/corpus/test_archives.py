import gzip
import io
import tarfile

import pytest

from dogma_protocol.errors import BadInputError
from tests.corpus.support import dna, fasta, zipped

GENOMES = {f"g{n}.fa": fasta(**{f"r{n}": dna(n, 3000)}) for n in range(2)}
EXTRAS = {"README.md": "Two genomes.", "set/.DS_Store": "\0", "__MACOSX/set/._g0.fa": "\0"}


def tarred(members, mode="w"):
    sink = io.BytesIO()
    with tarfile.open(fileobj=sink, mode=mode) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content.encode()))
    return sink.getvalue()


def files_read(built):
    return [file.name for file in built.report.sources[0].files]


@pytest.mark.parametrize("pack", [zipped, tarred, lambda members: tarred(members, "w:xz")])
def test_an_archive_builds_as_its_files_do(bench, pack):
    plain = bench.build(bench.source("s", path=[bench.write(content).name for content in GENOMES.values()]))
    built = bench.build(bench.source("s", pack({f"./set/{name}": c for name, c in GENOMES.items()} | EXTRAS)))
    assert built.corpus == plain.corpus and files_read(built) == list(GENOMES)


def test_of_an_ncbi_download_each_genome_is_read_once(bench):
    members = {
        "README.md": "NCBI Datasets",
        "md5sum.txt": "0",
        "ncbi_dataset/data/dataset_catalog.json": "{}",
    }
    for number, genome in enumerate(GENOMES.values()):
        folder = f"ncbi_dataset/data/GCF_{number}.1"
        members |= {
            f"{folder}/GCF_{number}.1_ASM1v1_genomic.fna": genome,
            f"{folder}/protein.faa": ">p\nMEEPQ\n",
        }
        members |= {
            f"{folder}/{name}": genome for name in ("cds_from_genomic.fna", "rna.fna", "genomic.gbff")
        }
    built = bench.build(bench.source("s", zipped(members)))
    assert files_read(built) == [f"data/GCF_{n}.1/GCF_{n}.1_ASM1v1_genomic.fna" for n in range(2)]
    with pytest.raises(BadInputError, match="dehydrated"):
        bench.build(bench.source("s", zipped(dict([*members.items()][:3]))))


def test_a_path_goes_on_inside_an_archive_and_files_are_unpacked_only_so(bench):
    bench.write(
        tarred({f"set/{name}": c for name, c in GENOMES.items()} | {"set/notes": "Hi"}, "w:gz"), "a.tar.gz"
    )
    with pytest.raises(BadInputError, match=r"a\.tar\.gz/set/notes:1: begins with"):
        bench.build(bench.source("s", path="a.tar.gz"))
    assert files_read(bench.build(bench.source("s", path="a.tar.gz/set/*.fa"))) == list(GENOMES)
    assert len(files_read(bench.build(bench.source("s", path="a.tar.gz/set/g1.fa")))) == 1
    with pytest.raises(BadInputError, match=r"no file matches a\.tar\.gz/\*\.fa"):
        bench.build(bench.source("s", path="a.tar.gz/*.fa"))
    for path, names in (("a.tar.gz", ["a.tar.gz"]), ("a.tar.gz/set", [*GENOMES, "notes"])):
        assert files_read(bench.build(bench.source("s", None, "files", path=path, split="train"))) == names


def test_an_office_document_is_no_archive_of_text(bench):
    with pytest.raises(BadInputError, match="not UTF-8 text"):
        bench.build(
            bench.source("s", zipped({"[Content_Types].xml": "<a/>", "word/document.xml": "<b/>"}), "text")
        )


def test_a_members_name_leads_nowhere(bench):
    escaping = f"../../../../../../../..{bench.folder}/escaped.fa"
    built = bench.build(bench.source("s", tarred(GENOMES | {escaping: GENOMES["g0.fa"]})))
    assert files_read(built) == list(GENOMES) and not (bench.folder / "escaped.fa").exists()


@pytest.mark.parametrize(
    "content",
    [zipped(GENOMES)[:-30], tarred(GENOMES)[:2000], gzip.compress(tarred(GENOMES))[:-5]],
    ids=range(3),
)
def test_a_truncated_archive_is_refused(bench, content):
    with pytest.raises(BadInputError, match="truncated"):
        bench.build(bench.source("s", content))
