"""A protein's EC numbers. Each level of a number is voted on, as a term's ancestors are."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from orthospark.core import arrays
from orthospark.core.schemas import Basis, Verdict
from orthospark.go import ec_numbers
from orthospark.go.ontology import Ontology
from orthospark.naming.choices import Choice
from orthospark.naming.verifiers import Verifier
from orthospark.naming.votes import Features, Voters

CUTOFF = 0.4


class Candidates:
    """A row for each query and each number of its hits, with the partial numbers that hold it."""

    def __init__(self, voters: Voters, ontology: Ontology) -> None:
        donors, texts = _numbers_of(voters.donors, ontology)
        encoded = texts.dictionary_encode()
        lineages = [
            ec_numbers.lineage(own) if own else () for own in map(ec_numbers.current, encoded.dictionary.to_pylist())
        ]
        self.numbers = sorted({number for lineage in lineages for number in lineage})
        self.labels = {number: label for label, number in enumerate(self.numbers)}
        labels = np.array([self.labels[number] for lineage in lineages for number in lineage], int)
        rows, places = arrays.spread(np.cumsum([0, *map(len, lineages)]), encoded.indices.to_numpy())
        donors, labels = arrays.split_keys(arrays.distinct(arrays.pair_keys(donors[rows], labels[places])))
        hits, places = arrays.spread(np.searchsorted(donors, np.arange(len(voters.donors) + 1)), voters.donor_rows)
        self.tally = voters.tally(hits, labels[places])

    def features(self) -> Features:
        depths = np.array([ec_numbers.depth(number) for number in self.numbers])
        tally = self.tally
        above = [self.labels[ec_numbers.lineage(number)[-2:][0]] for number in self.numbers]
        parents = tally.positions(tally.queries, np.array(above)[tally.labels])
        return tally.features | {
            "depth": depths[tally.labels],
            "share_of_parent": tally.features["close_vote"] / tally.features["close_vote"][parents],
            "parent_vote": tally.features["close_vote_of_all"][parents],
        }


def _numbers_of(donors: pa.Table, ontology: Ontology) -> tuple[np.ndarray, pa.Array]:
    """Rows of donor and number. Where a donor's source does not tell, those that GO gives for its terms stand in."""
    stated = arrays.whole(donors["ec"])
    untold = np.flatnonzero(stated.is_null())
    offsets, terms = arrays.unnest(donors["terms"].take(untold))
    rows = arrays.rows_of(ontology.index(terms), np.array(list(ontology.ec_numbers), np.int32))
    implied = pa.array(ontology.ec_numbers.values(), pa.string()).take(rows[rows >= 0])
    owners = pc.list_parent_indices(stated).to_numpy(), untold[arrays.owners_of(offsets)[rows >= 0]]
    return np.concatenate(owners), pa.concat_arrays([stated.flatten(), implied])


def choose_enzymes(voters: Voters, verifier: Verifier, ontology: Ontology, term_scores: pa.Table) -> list[Choice]:
    """The most specific confident numbers that agree with the queries' molecular functions, given as SCORES."""
    candidates = Candidates(voters, ontology)
    tally = candidates.tally
    if not len(tally.rows):
        return []
    scores = verifier(candidates.features())
    passed: defaultdict[int, dict[str, float]] = defaultdict(dict)
    best_hits: dict[tuple[int, str], int] = {}
    for row in np.flatnonzero(scores >= CUTOFF).tolist():
        query, number = tally.queries[row], candidates.numbers[tally.labels[row]]
        own, best_hits[query, number] = passed[query], tally.best[row]
        for above in ec_numbers.lineage(number):
            own[above] = max(own.get(above, 0), scores[row])
    confident, kept_out = _activities(voters, ontology, term_scores)
    broader = _broader_activities(ontology)
    recorded = _recorded_activities(voters, ontology)

    def beside(query: int, number: str) -> set[str]:
        return recorded(voters.donor_rows[best_hits[query, number]])

    called = [
        (query, number)
        for query, own in passed.items()
        for number in agreeing(own, confident[query], kept_out[query], broader, partial(beside, query))
    ]
    rows = tally.positions(
        *np.array([(query, candidates.labels[number]) for query, number in called], int).reshape(-1, 2).T
    )
    are_stated = np.asarray(voters.donors["ec"].is_valid())[voters.donor_rows[tally.best[rows]]]
    bases = [Basis.STATED if is_stated else Basis.IMPLIED for is_stated in are_stated]
    return [
        Choice(query, number, passed[query][number], basis, tally.best[row], tally.features["close_vote"][row])
        for (query, number), row, basis in zip(called, rows.tolist(), bases, strict=True)
    ]


def _activities(voters: Voters, ontology: Ontology, term_scores: pa.Table) -> tuple[defaultdict[int, set[str]], ...]:
    """By query, the numbers of its confident terms, and those of the terms that a rule kept out."""
    by_term = ontology.ec_numbers
    terms, verdicts = ontology.index(term_scores["term"]), term_scores["verdict"].to_numpy()
    queries = np.searchsorted(voters.neighbourhood.queries["record"].to_numpy(), term_scores["record"].to_numpy())
    has_number, found = np.isin(terms, list(by_term)), []
    for wanted in (verdicts == Verdict.CONFIDENT, verdicts >= Verdict.OUTSIDE_CLADE):
        found.append(numbers := defaultdict[int, set[str]](set))
        for query, term in zip(queries[wanted & has_number].tolist(), terms[wanted & has_number].tolist(), strict=True):
            numbers[query].add(by_term[term])
    return tuple(found)


def _recorded_activities(voters: Voters, ontology: Ontology) -> Callable[[int], set[str]]:
    """From a donor's row, the numbers of its terms and of their ancestors."""
    offsets, numbers = arrays.unnest(voters.donors["terms"])

    def of_donor(row: int) -> set[str]:
        _, terms = ontology.lineages(ontology.index(numbers[offsets[row] : offsets[row + 1]]))
        return set(filter(None, map(ontology.ec_numbers.get, terms.tolist())))

    return of_donor


def _broader_activities(ontology: Ontology) -> dict[str, set[str]]:
    """For each number, those of its terms' ancestors. GO's tree is not the EC's: it has 2.7.11.22 under 2.7.1.-."""
    by_term, broader = ontology.ec_numbers, defaultdict[str, set[str]](set)
    for term, number in by_term.items():
        broader[number].update(filter(None, map(by_term.get, ontology.ancestors_of(term).tolist())))
    return broader


def agreeing(
    numbers: Collection[str],
    confident: Collection[str],
    kept_out: Collection[str],
    broader: Mapping[str, set[str]],
    beside: Callable[[str], set[str]] = lambda _: set(),
) -> list[str]:
    """The most specific of the numbers, each cut back until it holds, or lies within, a confident activity.

    One that an activity which was kept out would have given is dropped. `beside` gives the activities that a number's
    donor has as well. They are no rivals, for one enzyme can do two things.

    >>> agreeing(["1.1.1.27", "2.7.1.1"], confident=["1.1.1.37"], kept_out=[], broader={})
    ['1.1.1.-']
    """
    activities = ec_numbers.most_specific(confident)
    supported = {above for number in activities for above in ec_numbers.lineage(number)}
    barred = {above for number in kept_out for above in ec_numbers.lineage(number)} - supported
    kept = []
    for number in ec_numbers.most_specific(numbers):
        lineage = ec_numbers.lineage(number)
        if number not in barred:
            # Where GO has no term for the number, it cannot be placed among GO's broad activities.
            rivals = [own for own in activities if number in broader or ec_numbers.depth(own) == ec_numbers.LEVELS]
            is_free = not rivals or not broader.get(number, set()).union(lineage).isdisjoint(activities)
            is_free = is_free or beside(number).issuperset(rivals)
            kept += [number] if is_free else [above for above in lineage if above in supported]
    return ec_numbers.most_specific(kept)
