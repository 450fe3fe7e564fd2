"""The few clades of a lineage at which terms are counted and compared."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from orthospark.core import arrays
from orthospark.go.taxonomy import DEEPEST, MERGED, Taxonomy

KINGDOM = 1  # the column of the clade below the domain: a kingdom, or a phylum where there is none
_RANKS = ["acellular root", "superkingdom", "domain", "kingdom", "phylum", "class", "order", "species", "organism"]
_ROOT_OF_LIFE = 1


def clades_of(taxonomy: Taxonomy, taxa: np.ndarray) -> np.ndarray:
    """A row per taxon: its clades from the domain down to the species, padded with 0 to two columns or more.

    NCBI's taxonomy gives the main ranks, and OrthoDB's gives every level. An unknown taxon has none.
    """
    ids, parents, ranks = (
        taxonomy.table["taxon"].to_numpy(),
        taxonomy.table["parent"].to_numpy(),
        taxonomy.table["rank"],
    )
    distinct, inverse = np.unique(taxa, return_inverse=True)
    rows = arrays.positions_in(ids, distinct)
    climbed = [np.zeros(len(distinct), np.int32)] * (KINGDOM + 1)
    names = pa.array(_RANKS if taxonomy.complete else [MERGED])
    while (rows >= 0).any() and len(climbed) < DEEPEST:
        listed = pc.is_in(ranks.take(rows.clip(0)), names).to_numpy()
        kept = (rows >= 0) & (listed == taxonomy.complete) & (ids[rows] != _ROOT_OF_LIFE)
        climbed.append(np.where(kept, ids[rows], 0))
        rows = np.where((rows < 0) | (parents[rows] == ids[rows]), -1, arrays.positions_in(ids, parents[rows]))
    clades = np.stack(climbed[::-1], axis=1)
    clades = np.take_along_axis(clades, np.argsort(clades == 0, axis=1, kind="stable"), axis=1)
    return clades[:, : max(np.count_nonzero(clades.any(axis=0)), KINGDOM + 1)][inverse]


def places_of(taxonomy: Taxonomy, taxa: np.ndarray) -> np.ndarray:
    """As `clades_of`, but a taxon that the taxonomy lacks is a clade of its own."""
    clades = clades_of(taxonomy, taxa)
    clades[:, 0] = np.where(clades[:, 0] > 0, clades[:, 0], taxa)
    return clades
