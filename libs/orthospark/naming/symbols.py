"""A protein's gene symbol, where one gene is clearly its counterpart."""

import numpy as np
import pyarrow.compute as pc

from orthospark.core import arrays
from orthospark.core.schemas import Basis, Tier
from orthospark.go.taxonomy import ARCHAEA, BACTERIA
from orthospark.naming.choices import Choice, best_of_each
from orthospark.naming.cleaning import is_symbol
from orthospark.naming.verifiers import Verifier
from orthospark.naming.votes import Features, Voters

CUTOFF = 0.8
PROKARYOTE_CUTOFF = 0.85  # their scores run high, since no hit tells that a genome has numbered its copies of a gene


class Candidates:
    """A row for each query and each symbol of its hits, in any letter case."""

    def __init__(self, voters: Voters) -> None:
        encoded = pc.utf8_lower(arrays.whole(voters.donors["symbol"]).fill_null("")).dictionary_encode()
        is_usable = np.array([is_symbol(text) for text in voters.donors["symbol"].fill_null("").to_pylist()], bool)
        hits = np.flatnonzero(is_usable[voters.donor_rows])
        self.symbols: list[str] = encoded.dictionary.to_pylist()
        self.tally = voters.tally(hits, encoded.indices.to_numpy()[voters.donor_rows[hits]])

    def features(self) -> Features:
        shapes = {
            "letters": [sum(map(str.isalpha, text)) for text in self.symbols],
            "digits": [sum(map(str.isdigit, text)) for text in self.symbols],
        }
        return self.tally.features | {name: np.array(values)[self.tally.labels] for name, values in shapes.items()}


def choose_symbols(voters: Voters, verifier: Verifier) -> list[Choice]:
    candidates = Candidates(voters)
    tally = candidates.tally
    if not len(tally.rows):
        return []
    scores = verifier(candidates.features()) * tally.any_carrier(voters.is_whole)
    by_hit = np.argsort(tally.best, kind="stable")
    rows = by_hit[best_of_each(tally.queries[by_hit], scores[by_hit])]
    is_prokaryote = voters.taxonomy.enclosing(voters.query_taxa, (BACTERIA, ARCHAEA)) > 0
    rows = rows[scores[rows] >= np.where(is_prokaryote, PROKARYOTE_CUTOFF, CUTOFF)[tally.queries[rows]]]
    # The spelling is the nearest relative's; of equally near ones, that of one with experiments.
    owners, places = arrays.spread(tally.carriers.offsets, tally.rows[rows])
    hits = tally.carriers.hits[places]
    hits = hits[best_of_each(owners, 2 * voters.kinship[hits] + (voters.of_donors("tier")[hits] == Tier.EXPERIMENTAL))]
    spellings = voters.donors["symbol"].take(voters.donor_rows[hits]).to_pylist()
    return [
        Choice(tally.queries[row], spelling, scores[row], Basis.ORTHOLOGUE, hit, tally.features["close_vote"][row])
        for row, hit, spelling in zip(rows.tolist(), hits.tolist(), spellings, strict=True)
    ]
