"""Each protein's taxon: the one that the user gives, that of its header, or the clade that the hits point to."""

from dataclasses import dataclass, replace

import numpy as np

from orthospark.core import arrays
from orthospark.core.run import Organism
from orthospark.go.taxonomy import Taxonomy
from orthospark.predictors.neighbourhood import Neighbourhood
from orthospark.predictors.taxon import infer_taxon
from orthospark.store.knowledge import ReleaseKnowledge


@dataclass(frozen=True)
class Placement:
    given: int  # for all proteins, or 0
    unplaced: np.ndarray  # the taxa, 0 among them, whose lineage the release does not know
    inferred: int  # stands in for those, unless it is 0
    organism: Organism | None  # None for a mixture, or where nothing is known
    notes: list[str]

    def applied(self, neighbourhood: Neighbourhood) -> Neighbourhood:
        taxa = _stated(neighbourhood.queries["taxon"].to_numpy(), self.given)
        if self.inferred:
            taxa = np.where(np.isin(taxa, self.unplaced), np.int32(self.inferred), taxa)
        return replace(neighbourhood, queries=arrays.replaced(neighbourhood.queries, taxon=taxa))


def place(knowledge: ReleaseKnowledge, wanted: str | None, header_taxa: np.ndarray, first: Neighbourhood) -> Placement:
    """Decide for a whole proteome, from the hits of its first wave."""
    given = knowledge.taxon(wanted) if wanted else 0
    stated = np.unique(_stated(header_taxa, given)).tolist()
    taxonomy = knowledge.covering(stated).taxonomy
    unplaced = np.array([taxon for taxon in stated if not taxonomy.lineage(taxon)], np.int32)
    doubtful = np.isin(_stated(first.queries["taxon"].to_numpy(), given), unplaced)
    inferred = 0
    if doubtful.any():
        theirs = replace(
            first, queries=first.queries.filter(doubtful), hits=first.hits.filter(doubtful[first.query_rows])
        )
        inferred = infer_taxon(theirs, taxonomy)

    notes, organism = [], None
    if len(stated) == 1 and stated[0]:
        organism = Organism(stated[0], taxonomy.name(stated[0]), "given" if given else "headers")
    elif stated == [0] and inferred:
        organism = Organism(inferred, taxonomy.name(inferred), "hits")
    if len(unplaced):
        notes.append(_explanation(wanted, stated, unplaced, inferred, taxonomy))
    return Placement(given, unplaced, inferred, organism, notes)


def _stated(header_taxa: np.ndarray, given: int) -> np.ndarray:
    return np.full(len(header_taxa), given, np.int32) if given else header_taxa


def _explanation(wanted: str | None, stated: list[int], unplaced: np.ndarray, inferred: int, taxonomy: Taxonomy) -> str:
    if len(stated) > 1:
        cause = f"{len(unplaced)} of the headers' {len(stated)} taxa are missing or not in the release's taxonomy"
    elif wanted or stated[0]:
        cause = f"the taxon {wanted or stated[0]} is not in the release's taxonomy"
    else:
        cause = "no taxon was given"
    if inferred:
        return f"{cause}; the hits point to {taxonomy.name(inferred)} ({inferred}), which is used"
    return f"{cause}, and the hits point to no clade, so no term is ruled out for it"
