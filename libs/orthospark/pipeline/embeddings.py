"""Embeddings, computed on the executors and cached in Delta by sequence hash."""

import numpy as np
import pyarrow as pa
import xxhash

from orthospark.core import arrays, files
from orthospark.core.progress import log
from orthospark.pipeline import tasks
from orthospark.pipeline.lookup import fetch
from orthospark.pipeline.reference import Reference
from orthospark.predictors.embeddings import embed, require_extra
from orthospark.store import delta
from orthospark.store.manifest import new_attempt

EMBEDDINGS = pa.schema([("hash", pa.int64()), ("embedding", pa.list_(pa.float32()))])
_ROUND = 5_000  # sequences between two commits, which bounds what an interruption loses


def with_embeddings(reference: Reference, proteins: pa.Table) -> pa.Table:
    """Add an `embedding` column for each `sequence`, if the release has embeddings."""
    model = reference.release.recipe.embeddings
    if model is None or not len(proteins):
        return proteins
    hashes = arrays.hashes(proteins["sequence"])  # a training fragment's own hash is that of the whole protein
    receipts = [path for path in files.list_folder(_receipts(reference, model)) if path.endswith(".json")]
    paths = [path for receipt in receipts for path in files.read_json(receipt)]
    parts = [fetch(reference.spark, reference.store, paths, ["hash"], hashes, EMBEDDINGS)]

    distinct, rows = np.unique(hashes, return_index=True)
    rows = rows[arrays.positions_in(parts[0]["hash"].to_numpy(), distinct) < 0]
    rows = rows[np.argsort(arrays.lengths(proteins["sequence"])[rows], kind="stable")]
    for start in range(0, len(rows), _ROUND):
        log.info("embed: %s of %s new sequences done", f"{start:,}", f"{len(rows):,}")
        parts.append(_computed(reference, model, proteins["sequence"].take(rows[start : start + _ROUND]).to_pylist()))
        if not reference.read_only:
            remember(reference, model, parts[-1])

    known = pa.concat_tables(parts).sort_by("hash")
    vectors = arrays.whole(known["embedding"].take(np.searchsorted(known["hash"].to_numpy(), hashes)))
    return proteins.append_column("embedding", pa.FixedSizeListArray.from_arrays(vectors.flatten(), len(vectors[0])))


def remember(reference: Reference, model: str, embeddings: pa.Table) -> None:
    attempt = new_attempt()
    with tasks.frame_of(reference.spark, arrays.with_constants(embeddings, model=model, attempt=attempt)) as rows:
        written = delta.append(reference.store, "embeddings", rows)
    files.write_json(files.join(_receipts(reference, model), f"{attempt}.json"), written[attempt])


def _receipts(reference: Reference, model: str) -> str:
    return reference.store.path("manifest", "embeddings", xxhash.xxh128_hexdigest(model.encode()))


def _computed(reference: Reference, model: str, sequences: list[str]) -> pa.Table:
    def embedded(group: list[str]) -> pa.Table:
        return pa.table([arrays.hashes(group), list(embed(model, group))], EMBEDDINGS)

    require_extra()
    groups = tasks.deal(sequences, tasks.slots(reference.spark), weight=len)
    return pa.concat_tables(tasks.run_tasks(reference.spark, groups, embedded))
