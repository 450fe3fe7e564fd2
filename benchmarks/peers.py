"""DIAMOND and MMseqs2 on one reference file. Making their databases is not timed."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from usage import timed


@dataclass(frozen=True)
class Peers:
    """Each search returns its seconds, and leaves BLAST's table in `out`."""

    reference: Path
    folder: Path

    @property
    def out(self) -> Path:
        return self.folder / "peer.tsv"

    def diamond(self, queries: str, *, sensitive: bool = False, algo: int = 1) -> float:
        if not (database := self.folder / "reference.dmnd").exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            timed("diamond", "makedb", "--quiet", "--in", self.reference, "-d", database)
        options = ("-k", 25, "-e", "1e-3", "-c1", "--quiet", "--algo", algo, *["--sensitive"] * sensitive)
        return timed("diamond", "blastp", "-q", queries, "-d", database, "-o", self.out, *options).seconds

    def diamond_both_ways(self, queries: str, *, sensitive: bool = False) -> list[float]:
        """With `--algo` 0 and 1."""
        return [self.diamond(queries, sensitive=sensitive, algo=algo) for algo in (0, 1)]

    def mmseqs(self, queries: str, sensitivity: float) -> float:
        if not (database := self.folder / "mmseqs/reference").exists():
            database.parent.mkdir(parents=True, exist_ok=True)
            timed("mmseqs", "createdb", self.reference, database)
        shutil.rmtree(scratch := self.folder / "mmseqs/scratch", ignore_errors=True)  # or it would resume
        options = ("-s", sensitivity, "-e", "1e-3", "--max-accept", 25)
        return timed("mmseqs", "easy-search", queries, database, self.out, scratch, *options).seconds
