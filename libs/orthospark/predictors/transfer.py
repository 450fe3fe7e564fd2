"""Choosing among a query's hits, and reading their donors' terms."""

import numpy as np
import pyarrow as pa

from orthospark.core import arrays
from orthospark.core.settings import PaperSettings
from orthospark.go.ontology import Ontology
from orthospark.predictors.neighbourhood import Neighbourhood
from orthospark.predictors.verdicts import Scored


def nearest_by_paper(hits: pa.Table, paper: PaperSettings) -> pa.Table:
    """OrthoML2GO's k nearest neighbours: the best hits that pass its cut-offs."""
    passing = np.flatnonzero(
        (hits["identity"].to_numpy() >= paper.identity)
        & (hits["query_coverage"].to_numpy() >= paper.coverage)
        & (hits["e_value"].to_numpy() <= paper.e_value)
    )
    return hits.take(passing[arrays.places_in_runs(hits["record"].to_numpy()[passing]) < paper.neighbours])


def terms_of_hits(neighbourhood: Neighbourhood, rows: np.ndarray, column: str, ontology: Ontology) -> Scored:
    """The terms in a column of these hits' donors, each with a score of 1."""
    offsets, numbers = arrays.unnest(neighbourhood.donors[column])
    owners, places = arrays.spread(offsets, neighbourhood.donor_rows[rows])
    return Scored.certain(neighbourhood.hits["record"].to_numpy()[rows][owners], ontology.index(numbers[places]))


def terms_of_identical_donors(neighbourhood: Neighbourhood, ontology: Ontology) -> Scored:
    """What experiments have shown of the queries' very sequences."""
    own_hashes = neighbourhood.queries["hash"].to_numpy()[neighbourhood.query_rows]
    identical = np.flatnonzero(neighbourhood.hits["donor"].to_numpy() == own_hashes)
    return terms_of_hits(neighbourhood, identical, "experimental_terms", ontology)
