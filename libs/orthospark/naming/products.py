"""A protein's product: of all forms of its hits' names, the one whose words are likeliest to be its own."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from orthospark.core import arrays
from orthospark.core.arrays import pair_keys
from orthospark.core.schemas import Basis
from orthospark.go.taxonomy import ARCHAEA, BACTERIA, EUKARYOTES
from orthospark.naming import wording
from orthospark.naming.choices import Choice, best_of_each
from orthospark.naming.verifiers import Verifier, Verifiers
from orthospark.naming.votes import Features, Voters
from orthospark.naming.wording import Breadth, Form, Lacks

# Scores from which a donor's name is given as it is, as "putative", and at all.
CLEAR, LIKELY, LEAST = 0.7, 0.4, 0.2
_SURE_WORD = 0.5  # a name with a word that is less likely than this is hedged, whatever its score
_PROPOSERS = 10  # the best hits with a name, whose forms are the candidates
_WITHOUT_ORGANELLES = (BACTERIA, ARCHAEA, 10239)  # and viruses
# Green plants, red algae, glaucophytes, SAR, haptophytes, cryptophytes and euglenids. The main groups of green plants
# and of SAR are listed too, for OrthoDB's levels may skip what holds them.
_WITH_PLASTIDS = (33090, 35493, 3041, 2763, 38254, 2698737, 33634, 33630, 2830, 3027, 3035)


def lacks_of(voters: Voters) -> np.ndarray:
    """Each query's Lacks. Nothing is ruled out where the taxon is unknown, or only known to be a eukaryote."""
    taxa = voters.query_taxa
    clades = voters.taxonomy.enclosing(taxa, (*_WITHOUT_ORGANELLES, EUKARYOTES, *_WITH_PLASTIDS))
    cases = [np.isin(clades, _WITHOUT_ORGANELLES), (clades == EUKARYOTES) & (taxa != EUKARYOTES)]
    return np.select(cases, [Lacks.ORGANELLES, Lacks.PLASTIDS], Lacks.NOTHING)


class Candidates:
    """A row for each query and each form that one of its best hits proposes."""

    def __init__(self, voters: Voters) -> None:
        self.voters = voters
        described = arrays.whole(voters.donors["description"]).fill_null("").dictionary_encode()
        keys = pair_keys(described.indices.to_numpy()[voters.donor_rows], lacks_of(voters)[voters.queries])
        keys, names = np.unique(keys, return_inverse=True)
        descriptions = described.dictionary.to_pylist()
        lists = [wording.forms_of(descriptions[key >> 32], Lacks(key & 0xFF)) for key in keys.tolist()]
        self.forms: list[Form] = [form for each in lists for form in each]
        form_offsets = np.cumsum([0, *map(len, lists)])
        encoded = pa.array([word for form in self.forms for word in form.words], pa.string()).dictionary_encode()
        self.vocabulary, self._words = encoded.dictionary, encoded.indices.to_numpy()
        self._word_offsets = np.cumsum([0, *(len(form.words) for form in self.forms)])
        self._is_bare = np.array([form.is_bare for form in self.forms], bool)

        named = np.flatnonzero(np.diff(form_offsets)[names] > 0)
        self._own_forms = form_offsets[names]  # by hit
        owners, places = arrays.spread(self._word_offsets, self._own_forms[named])
        self.words = voters.tally(named[owners], self._words[places])

        proposers = named[arrays.places_in_runs(voters.queries[named]) < _PROPOSERS]
        owners, forms = arrays.spread(form_offsets, names[proposers])
        hits = proposers[owners]
        allowed = voters.is_whole[hits] | self._is_bare[forms]  # a part of a protein does not show which member it is
        hits, forms = hits[allowed], forms[allowed]
        texts = pa.array([form.text.lower() for form in self.forms], pa.string()).dictionary_encode().indices.to_numpy()
        breadths = np.array([form.breadth for form in self.forms], np.int8)
        # A text is credited to the best of the hits that align whole and have it as their own name, if there are any.
        standing = 2 * ~voters.is_whole[hits] + (breadths[forms] > Breadth.UNPLACED)
        keys = pair_keys(voters.queries[hits], texts[forms])
        order = np.lexsort((standing, keys))
        is_first = arrays.places_in_runs(keys[order]) == 0
        shares = np.bincount(np.cumsum(is_first) - 1, voters.weights["close_vote"][hits[order]])
        by_hit = np.argsort(order[is_first])
        chosen = order[is_first][by_hit]
        self.hits, self.form_rows, self.queries = hits[chosen], forms[chosen], voters.queries[hits[chosen]]
        self.breadths = breadths[self.form_rows]
        self.votes = (
            shares[by_hit]
            / np.bincount(voters.queries[proposers], voters.weights["close_vote"][proposers])[self.queries]
        )

    @cached_property
    def word_features(self) -> Features:
        words, texts = self.words, self.vocabulary.to_pylist()
        # A word that the bare form of its name lacks tells paralogues or compartments apart.
        bare = np.flatnonzero(self._is_bare)
        bare_forms = bare[np.searchsorted(bare, self._own_forms[words.best]).clip(max=len(bare) - 1)]
        in_forms = np.sort(pair_keys(arrays.owners_of(self._word_offsets), self._words))
        return words.features | {
            "in_bare_form": arrays.among(pair_keys(bare_forms, words.labels), in_forms),
            "letters": np.array([sum(map(str.isalpha, text)) for text in texts])[words.labels],
            "digits": np.array([sum(map(str.isdigit, text)) for text in texts])[words.labels],
        }

    def features(self, verifier: Verifier) -> Features:
        """Given the verifier of words."""
        chances, count = verifier(self.word_features), len(self.hits)
        owners, places = arrays.spread(self._word_offsets, self.form_rows)
        rows = self.words.positions(self.queries[owners], self._words[places])
        own = np.where(rows >= 0, chances[rows], 0)
        sizes, shared = np.bincount(owners, minlength=count), np.bincount(owners, own, count)
        expected = np.bincount(self.words.queries, chances)[self.queries]
        least = np.ones(count)
        np.minimum.at(least, owners, own)
        likely = np.bincount(self.words.queries, chances > 0.5)[self.queries]
        return {
            "expected_f": 2 * shared / (sizes + expected + 1),
            "precision": shared / sizes,
            "recall": shared / expected,
            "least": least,
            "missed": likely - np.bincount(owners, own > 0.5, count),
            "words": sizes,
            "breadth": self.breadths,
            "vote": self.votes,
            "is_whole": self.voters.is_whole[self.hits],
            **{name: self.voters.traits[name][self.hits] for name in ("similarity", "relative_score", "kinship")},
        }


def choose_products(voters: Voters, verifiers: Verifiers) -> list[Choice]:
    """For the queries whose hits agree on a name at all."""
    candidates = Candidates(voters)
    if not len(candidates.hits):
        return []
    features = candidates.features(verifiers.words)
    scores = verifiers.products(features)
    rows = best_of_each(candidates.queries, features["expected_f"] + scores)
    chosen = []
    for row in rows[scores[rows] >= LEAST].tolist():
        hit, form = candidates.hits[row], candidates.forms[candidates.form_rows[row]]
        text, basis = _worded(form, scores[row], features["least"][row], voters.is_whole[hit], voters.covers_donor[hit])
        chosen.append(Choice(candidates.queries[row], text, scores[row], basis, hit, candidates.votes[row]))
    return chosen


def _worded(form: Form, score: float, least: float, is_whole: bool, covers_donor: bool) -> tuple[str, Basis]:
    if not is_whole:
        return wording.containing(form.text) if covers_donor else wording.similar(form.text), Basis.PARTIAL
    if form.breadth > Breadth.UNPLACED or score < LIKELY:
        return wording.of_family(form.text), Basis.FAMILY
    if score < CLEAR or least < _SURE_WORD or form.is_doubted:
        return wording.putative(form.text), Basis.HOMOLOGUE
    return form.text, Basis.ORTHOLOGUE
