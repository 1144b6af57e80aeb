"""What written DNA means, on every way in. Exported tokenizers hold this file, so it imports nothing of ours.

Case is ignored, U is T, and FASTA titles, spaces, digits and an alignment's gaps are no part of a sequence. An
ambiguity code keeps its position, but no model is asked about it: each run of them reads as the end of a record.
"""

import re

# Opens every sequence and closes every record. Neither DNA nor UTF-8 ever holds this byte.
BOUNDARY = 0xFF
PADDING = 0xFE  # Nor this one, with which an exported tokenizer fills a batch.
BASES, AMBIGUOUS = b"ACGT", b"NRYSWKMBDHVX?"
UPPER_DNA = bytes(range(256)).upper().replace(b"U", b"T")

_IGNORED = b"0123456789-.~"
_TITLE, _COMMENT = (re.compile(rf"^[ \t\ufeff]*{sign}.*", re.MULTILINE) for sign in (">", "[;#]"))
_COMPLEMENT = bytes.maketrans(b"ACGTRYKMBDHV", b"TGCAYRMKVHDB")
_AS_BOUNDARY = bytes.maketrans(AMBIGUOUS, bytes([BOUNDARY]) * len(AMBIGUOUS))
_BOUNDARIES = re.compile(rb"\xff\xff+")
# Below these lengths the letters are more likely a word: "cat" and "tag", or "mRNA" and "cDNA".
_FEWEST_IN_LOWER_CASE, _FEWEST_WITH_RARE_CODES = 4, 8
# The largest share of codes other than N. Among spaced letters it is low, since "what a cat" is all codes.
_RARE_SHARE, _RARE_SHARE_IF_SPACED = 0.5, 0.1


def records(text: str) -> list[tuple[str, bytes]]:
    """Each FASTA record's id and letters, which are not checked. Text without a title is one record."""
    text = "\n".join(text.removeprefix("\ufeff").splitlines())
    if not (titles := _TITLE.findall(text)):
        return [("", _letters(text))]
    before, *bodies = (_letters(_COMMENT.sub("", body)) for body in _TITLE.split(text))
    names = [next(iter(title.partition(">")[2].split()), "") for title in titles]
    return [("", before)] * bool(before) + list(zip(names, bodies, strict=True))


def strange(letters: bytes) -> bytes:
    """Those that are no nucleotide code."""
    return letters.translate(None, BASES + AMBIGUOUS)


def tokens(letters: bytes) -> bytes:
    """What a model reads after its opening boundary."""
    boundary = bytes([BOUNDARY])
    return _BOUNDARIES.sub(boundary, letters.translate(_AS_BOUNDARY)).removeprefix(boundary)


def tokens_if_dna(text: str) -> bytes | None:
    """For a way in that also takes prose."""
    letters = b"N".join(each for _, each in records(text))
    rare = len(letters.translate(None, BASES + b"N"))
    if strange(letters) or (not letters and re.search(r"[\d.~-]", _TITLE.sub("", text))):
        return None
    if _TITLE.search(text):
        is_dna = True
    elif not rare:
        is_dna = len(letters) >= _FEWEST_IN_LOWER_CASE or text == text.upper()
    else:
        is_spaced = any(len(word) < _FEWEST_WITH_RARE_CODES for word in text.split()[:-1] if word.isalpha())
        share = _RARE_SHARE_IF_SPACED if is_spaced else _RARE_SHARE
        is_dna = len(letters) >= _FEWEST_WITH_RARE_CODES and rare <= share * len(letters)
    return tokens(letters) if is_dna else None


def reverse_complement(letters: bytes) -> bytes:
    return letters.translate(_COMPLEMENT)[::-1]


def _letters(text: str) -> bytes:
    return "".join(text.split()).encode(errors="surrogatepass").translate(UPPER_DNA, _IGNORED)
