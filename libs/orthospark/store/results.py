"""Proteomes in the store: a Delta row per protein, and beside it what `reannotate` needs to repeat the run."""

from collections.abc import Collection, Iterable, Iterator
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession

from orthospark.core import arrays, files
from orthospark.core.errors import InputError
from orthospark.core.proteins import Proteins
from orthospark.core.schemas import PROTEINS, SCORES, SUPPORT
from orthospark.learning.term_model import TermModel
from orthospark.store import delta
from orthospark.store.manifest import Proteome, age_of
from orthospark.store.store import Store

TABLE = "results"
_SCORE_LISTS = {"terms": "term", "scores": "score", "verdicts": "verdict"}
_ABANDONED_AFTER = timedelta(days=7)  # until then, an attempt that no entry names may be a run in progress


def read_results(spark: SparkSession, store: str, release: str | None = None) -> DataFrame:
    """A row per protein of every finished proteome: its latest results, or those on one release.

    `terms` are GO numbers, `scores` their thousandths, and `verdicts` 0 where a term is confident.
    """
    source = Store(store)
    source.manifest()
    proteomes = [p for p in source.proteomes() if p.release == release] if release else source.latest_proteomes()
    if not proteomes:
        raise InputError("the store has no results" + (f" on release {release!r}" if release else ""), store)
    return delta.read(spark, source, TABLE, [proteome.attempt for proteome in proteomes])


def result_rows(proteins: pa.Table, scores: pa.Table, hits: pa.Table, **tags: str) -> pa.Table:
    """A range of PROTEINS, each with its scores and its hits' hashes as lists."""

    def per_protein(table: pa.Table, column: str) -> pa.ListArray:
        owners = table["record"].to_numpy() - proteins["record"][0].as_py()
        return arrays.nest(owners, arrays.whole(table[column]), len(proteins))

    nested = {name: per_protein(scores, column) for name, column in _SCORE_LISTS.items()}
    return arrays.replaced(arrays.with_constants(proteins, **tags), **nested, donors=per_protein(hits, "donor"))


def stored_proteins(store: Store, proteome: Proteome) -> Proteins:
    def in_order() -> Iterator[pa.RecordBatch]:
        """A wave may lie in several files, so rows are held back until no earlier record is missing."""
        wave, done = PROTEINS.empty_table(), 0
        for path in sorted(map(store.path, proteome.result_files), key=lambda path: _records_in(path).min()):
            wave = pa.concat_tables([wave, files.read_parquet(path, PROTEINS.names).cast(PROTEINS)])
            if pc.max(wave["record"]).as_py() + 1 == done + len(wave):
                yield from wave.sort_by("record").to_batches()
                wave, done = PROTEINS.empty_table(), done + len(wave)

    return Proteins(in_order())


def _records_in(path: str) -> np.ndarray:
    return files.read_parquet(path, ["record"])["record"].to_numpy()


def stored_outcome(store: Store, proteome: Proteome, records: np.ndarray) -> tuple[pa.Table, pa.Table]:
    """The SCORES of a range of records, and their hits as record and donor."""
    parts = []
    for path in map(store.path, proteome.result_files):
        held = _records_in(path)
        wanted = (held >= records[0]) & (held <= records[-1])
        if wanted.any():
            parts.append(files.read_parquet(path, ["record", *_SCORE_LISTS, "donors"]).filter(wanted))
    rows = pa.concat_tables(parts).sort_by("record")

    def flat(columns: dict[str, str]) -> pa.Table:
        owners = rows["record"].take(pc.list_parent_indices(rows[next(iter(columns))]))
        return pa.table({"record": owners} | {new: pc.list_flatten(rows[old]) for old, new in columns.items()})

    return flat(_SCORE_LISTS).cast(SCORES), flat({"donors": "donor"})


def keep_outside(store: Store, attempt: str, outside: pa.Table, consensus: TermModel | None) -> None:
    """Other predictors' terms and the model that merged them, which may be gone from their own places by next time."""
    if len(outside):
        files.write_parquet(store.path("proteomes", attempt, "outside.parquet"), outside)
    if consensus:
        consensus.save(store.path("proteomes", attempt, "consensus"))


def stored_outside(store: Store, proteome: Proteome) -> tuple[pa.Table, TermModel | None]:
    outside, consensus = (store.path("proteomes", proteome.attempt, name) for name in ("outside.parquet", "consensus"))
    return (
        files.read_parquet(outside) if files.exists(outside) else SUPPORT.empty_table(),
        TermModel.load(consensus) if files.exists(consensus) else None,
    )


def require_free_name(store: Store, name: str, digest: str, path: str | None = None) -> None:
    if any(stored.sequences_digest != digest for stored in store.proteomes(name)):
        advice = "give this one another name with --name, or pass --replace"
        raise InputError(f"the store already has a proteome named {name!r}, with other sequences; {advice}", path)


def commit(store: Store, proteome: Proteome, *, replace: bool) -> list[str]:
    """Make a proteome's results visible, and return the attempts that they supersede."""
    with store.lock("proteomes"):
        if not replace:
            require_free_name(store, proteome.name, proteome.sequences_digest)
        earlier = store.proteomes(proteome.name)
        store.commit_proteome(proteome)
        others = [stored for stored in earlier if stored.release != proteome.release]
        kept = [stored for stored in others if stored.sequences_digest == proteome.sequences_digest]
        for stored in others:
            if stored not in kept:
                store.forget_proteome(stored)
    return [stored.attempt for stored in earlier if stored not in kept]


def free(spark: SparkSession, store: Store, attempts: Collection[str]) -> None:
    delta.delete(spark, store, TABLE, attempts)
    for attempt in attempts:
        files.remove(store.path("proteomes", attempt))


def abandoned(store: Store) -> Iterable[str]:
    """The attempts of runs that were interrupted long ago."""
    present = store.attempts_in("tables", TABLE) | store.attempts_in("proteomes")
    unnamed = present.difference(proteome.attempt for proteome in store.proteomes())
    return [attempt for attempt in unnamed if age_of(attempt) > _ABANDONED_AFTER]
