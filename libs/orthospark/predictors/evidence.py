"""A neighbourhood as one method reads it, in the arrays that the kernels take."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from orthospark.core import arrays
from orthospark.core.settings import Settings
from orthospark.predictors import groups, residues, votes
from orthospark.predictors.clades import places_of
from orthospark.predictors.knowledge import Knowledge
from orthospark.predictors.neighbourhood import Neighbourhood
from orthospark.predictors.transfer import nearest_by_paper

CHANNELS = {"experimental_terms": "experimental", "terms": "annotated"}  # columns of DONORS, and their hits' names
ALL_TERMS = list(CHANNELS).index("terms")
# The names of a term's share of each weighting, and of the weighting's total.
WEIGHTINGS = {
    "vote of {} hits": "weight of all {} hits",
    "vote of the closest {} hits": "weight of the closest {} hits",
    "share of {} hits with the term": "number of {} hits",
    "vote of {} hits in the same species": "weight of {} hits in the same species",
}


class Evidence:
    """No query's values depend on the other queries."""

    def __init__(self, neighbourhood: Neighbourhood, knowledge: Knowledge, method: str, settings: Settings) -> None:
        if method != "default":
            neighbourhood = replace(neighbourhood, hits=nearest_by_paper(neighbourhood.hits, settings.paper))
        near, ontology = neighbourhood, knowledge.ontology
        self.neighbourhood, self.knowledge, self.method = near, knowledge, method
        self.orthogroups = groups.assign_groups(near.hits, near.donors, weighted=method == "default")
        self.shares = groups.shares_of(near, self.orthogroups, ontology)
        self.graph = votes.Graph(ontology.aspects, ontology.ancestor_offsets, ontology.ancestors, ontology.is_root)
        taxa = np.r_[near.queries["taxon"].to_numpy(), near.donors["taxon"].to_numpy()]
        distinct, kinds = np.unique(taxa, return_inverse=True)
        clades = places_of(knowledge.taxonomy, distinct)
        self.clades = clades[kinds[: len(near.queries)]]  # of each query
        species = clades[np.arange(len(clades)), np.count_nonzero(clades, axis=1) - 1][kinds]
        self.ballots = self._ballots(*np.split(species, [len(near.queries)]))

    @cached_property
    def descriptors(self) -> np.ndarray:
        return residues.describe(self.neighbourhood.queries["sequence"])

    def of_best_hits(self, column: str) -> np.ndarray:
        """A column of HITS for each query's best hit, or 0."""
        return np.r_[self.neighbourhood.hits[column].to_numpy(), 0][arrays.first_rows(self.ballots.hit_offsets)]

    def _ballots(self, query_species: np.ndarray, donor_species: np.ndarray) -> votes.Ballots:
        near = self.neighbourhood
        lengths = np.maximum(arrays.lengths(near.queries["sequence"])[near.query_rows], near.hits["donor_length"])
        similarities = (near.hits["identities"].to_numpy() / lengths).astype(np.float32)
        weights = near.hits["bit_score"].to_numpy() * similarities
        species = query_species[near.query_rows]
        same_species = (species > 0) & (species == donor_species[near.donor_rows])
        offsets, numbers = stacked([arrays.unnest(near.donors[column]) for column in CHANNELS])
        return votes.Ballots(
            hit_offsets=np.searchsorted(near.query_rows, np.arange(len(near.queries) + 1)),
            donors=near.donor_rows,
            weights=np.stack([weights, weights * weights * weights, np.ones_like(weights), weights * same_species], 1),
            similarities=similarities,
            term_offsets=offsets,
            terms=self.knowledge.ontology.index(numbers),
        )


def stacked(lists: Sequence[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """Several columns of lists as one array of values, with a row of offsets for each."""
    starts = np.cumsum([0] + [len(values) for _, values in lists[:-1]])
    return np.stack([offsets for offsets, _ in lists]) + starts[:, None], np.concatenate([v for _, v in lists])
