"""Made-up proteins, and the two passes of the search run over them."""

import random

import numpy as np
import pyarrow as pa
import xxhash

from orthospark.search.alignment import align
from orthospark.search.candidates import Sensitivity
from orthospark.search.ranking import Ranker

RESIDUES = "AAAACDDDEEEFFGGGGHIIIKKKLLLLLMNNPPQQRRRSSSTTTVVVWYY"


def protein(rng, length, residues=RESIDUES):
    return "".join(rng.choices(residues, k=length))


def mutant(rng, sequence, substitutions, indels=0, longest_indel=8):
    residues = [rng.choice(RESIDUES) if rng.random() < substitutions else residue for residue in sequence]
    for _ in range(indels):
        place, size = rng.randrange(len(residues)), rng.randint(1, longest_indel)
        if rng.random() < 0.5:
            residues[place:place] = protein(rng, size)
        else:
            del residues[place : place + min(size, len(residues) // 4)]
    return "".join(residues)


def families(seed, count, members):
    """Ancestors, and each one's relatives at various distances."""
    rng = random.Random(seed)
    ancestors = [protein(rng, rng.randint(40, 700)) for _ in range(count)]
    relatives = [mutant(rng, one, rng.uniform(0, 0.6), rng.randint(0, 4)) for one in ancestors for _ in range(members)]
    return ancestors, list(dict.fromkeys(relatives))


def hashes_of(sequences):
    return np.array([xxhash.xxh64_intdigest(one.encode()) for one in sequences], np.uint64).view(np.int64)


def batch_of(sequences, family=None):
    hashes = hashes_of(sequences)
    family = hashes if family is None else np.array(family, np.int64)
    return pa.record_batch({"hash": hashes, "family": family, "sequence": pa.array(sequences, pa.string())})


def rank(queries, *batches, **settings):
    defaults = {"sensitivity": Sensitivity.FAST, "depth": 30, "family_places": 30, "exclude_identical": False}
    settings = defaults | {"block_residues": 1_000_000} | settings
    ranker = Ranker(pa.array(queries, pa.string()), hashes_of(queries), **settings)
    for batch in batches:
        ranker.scan(batch)
    return ranker.candidates()


def search(queries, targets, **settings):
    """Every aligned candidate as a dict, with both sequences."""
    batch = batch_of(targets)
    pairs = rank(queries, batch, **settings)
    by_hash = dict(zip(hashes_of(targets).tolist(), targets, strict=True))
    aligned = align(pa.array(queries, pa.string()), batch, pairs)
    return [
        {"query": queries[pair["query"]], "target": by_hash[pair["target"]], **row}
        for pair, row in zip(pairs.to_pylist(), aligned.to_pylist(), strict=True)
    ]
