"""The proteins that are searched: real proteomes, and sets that are hard for a search."""

import random
import re
from collections import Counter
from pathlib import Path

import harness

Records = list[tuple[str, str]]

_PROTEOMES = {
    "alga": "Olucimarinus.picoplaza3.faa.gz",
    "mixed": "uniprot_mixed_20000.fasta.gz",
    "yeast": "Scerevisiae.ensemblfungi.faa.gz",
    "E. coli": "Ecoli_K12_UP000000625.fasta.gz",
}
_KINASE = re.compile(r"[HY]RD[LIV]K..N")  # the catalytic loop
_RESIDUES = "ACDEFGHIKLMNPQRSTVWY"
_HARD = 2000


def proteomes(data: Path) -> dict[str, str]:
    """The search was tuned on samples of the first two only."""
    return {name: str(data / "proteomes" / file) for name, file in _PROTEOMES.items()}


def new_genomes(data: Path, out: Path) -> str:
    """20,000 proteins, most as new as the alga's: its own, the same with a tenth redrawn, and some mixed ones."""
    alga, mixed = ([text for _, text in harness.read_fasta(proteomes(data)[name])] for name in ("alga", "mixed"))
    rng = random.Random(0)
    texts = [*alga, *(mutated(text, 0.1, rng) for text in alga), *mixed][:20_000]
    return harness.write_fasta(out, ((f"p{n}", text) for n, text in enumerate(texts)))


def sample(fasta: str | Path, count: int, out: Path) -> str:
    records = list(harness.read_fasta(fasta))
    return harness.write_fasta(out, records[:: len(records) // count][:count])


def mutated(sequence: str, share: float, rng: random.Random) -> str:
    letters = list(sequence)
    for place in rng.sample(range(len(letters)), int(share * len(letters))):
        letters[place] = rng.choice(_RESIDUES)
    return "".join(letters)


def hard_sets(data: Path, folder: Path) -> dict[str, str]:
    """The extremes of CAFA3's training set and of the mixed proteins, and made-up tandem repeats."""
    sources = (data / "cafa3/train.fasta.gz", proteomes(data)["mixed"])
    real = sorted({text for path in sources for _, text in harness.read_fasta(path) if len(text) >= 100})
    rng = random.Random(0)
    sets = {
        "low complexity": sorted(real, key=_share_of_commonest)[-_HARD:],
        "repeats": sorted(real, key=_repeated_words)[-_HARD:],
        "tandem repeats": [_tandem_repeat(text, rng) for text in rng.sample(real, _HARD)],
        "one family": [mutated(text, 0.1, rng) for text in filter(_KINASE.search, real) for _ in range(4)],
        "very long": sorted(real, key=len)[-_HARD // 4 :],
    }
    return {
        name: harness.write_fasta(folder / f"{name}.fasta", ((f"p{n}", text) for n, text in enumerate(texts)))
        for name, texts in sets.items()
    }


def _share_of_commonest(sequence: str) -> float:
    return sum(count for _, count in Counter(sequence).most_common(3)) / len(sequence)


def _repeated_words(sequence: str) -> int:
    """How many different words of five residues occur more than once, for each thousand residues."""
    words = Counter(sequence[start : start + 5] for start in range(len(sequence) - 4))
    return 1000 * sum(count > 1 for count in words.values()) // len(sequence)


def _tandem_repeat(sequence: str, rng: random.Random) -> str:
    """600 residues: a unit of 3 to 40 from a real protein, over and over, with a tenth redrawn."""
    start = rng.randrange(len(sequence) - 40)
    return mutated((sequence[start : start + rng.randint(3, 40)] * 200)[:600], 0.1, rng)
