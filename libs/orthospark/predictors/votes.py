"""The kernel that turns a query's hits into candidate terms, each with the votes that it won."""

from typing import NamedTuple

import numba
import numpy as np


class Graph(NamedTuple):
    """The ontology's arrays, as Numba takes them."""

    aspects: np.ndarray
    ancestor_offsets: np.ndarray
    ancestors: np.ndarray
    is_root: np.ndarray


class Ballots(NamedTuple):
    """What the hits say. A donor has one list of terms per channel, such as its experimental terms and all of them."""

    hit_offsets: np.ndarray  # by query
    donors: np.ndarray  # by hit
    weights: np.ndarray  # at [hit, weighting]; each weighting gives a vote
    similarities: np.ndarray  # by hit
    term_offsets: np.ndarray  # at [channel, donor]
    terms: np.ndarray


class Opinions(NamedTuple):
    """What other sources, such as orthogroups, say of each query's terms."""

    offsets: np.ndarray  # at [source, query]
    terms: np.ndarray
    values: np.ndarray


@numba.njit(cache=True, nogil=True, error_model="numpy")
def tally(
    graph: Graph,
    ballots: Ballots,
    opinions: Opinions,
    aspect: int,
    queries: np.ndarray,
    common: np.ndarray,
    floors: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The candidates of some queries in one aspect: the `common` terms, and those with a value above its floor.

    Returns each candidate's position in `queries`, its term and its values, and each query's turnout. For each channel
    the values are the term's share of each weighting and its best similarity; then come the opinions.
    The turnout is laid out as the channels' values are, and holds those of all hits that have a term in the aspect.
    """
    common = common[graph.aspects[common] == aspect]
    weightings = ballots.weights.shape[1]
    voted = len(ballots.term_offsets) * (weightings + 1)
    width = voted + len(opinions.offsets)
    slots = np.full(len(graph.aspects), -1, np.int32)
    slot_terms, last_hits = np.empty(len(slots), np.int32), np.empty(len(slots), np.int32)
    sums = np.empty((len(slots), width), np.float32)
    turnout = np.zeros((len(queries), voted), np.float32)
    owners, terms = np.empty(256 * len(queries), np.int32), np.empty(256 * len(queries), np.int32)
    values = np.empty((len(terms), width), np.float32)
    size = 0
    for position, query in enumerate(queries):
        used = 0
        for term in common:
            used = _open(term, used, slots, slot_terms, last_hits, sums)
        used = _count_hits(graph, ballots, aspect, query, used, slots, slot_terms, last_hits, sums, turnout[position])
        for source, offsets in enumerate(opinions.offsets):
            for place in range(offsets[query], offsets[query + 1]):
                term = opinions.terms[place]
                if graph.aspects[term] == aspect and (
                    slots[term] >= 0 or opinions.values[place] > floors[voted + source]
                ):
                    used = _open(term, used, slots, slot_terms, last_hits, sums)
                    sums[slots[term], voted + source] = opinions.values[place]
        if size + used > len(terms):
            owners, terms, values = _grown(owners, used), _grown(terms, used), _grown(values, used)
        for slot, term in enumerate(slot_terms[:used]):
            slots[term] = -1
            wanted = slot < len(common)
            for column in range(width):
                values[size, column] = sums[slot, column]
                wanted |= sums[slot, column] > floors[column]
            if wanted and not graph.is_root[term]:
                owners[size], terms[size] = position, term
                size += 1
    return owners[:size], terms[:size], values[:size], turnout


@numba.njit(inline="always")
def _open(
    term: int, used: int, slots: np.ndarray, slot_terms: np.ndarray, last_hits: np.ndarray, sums: np.ndarray
) -> int:
    """Give a term a row of `sums` if it has none, and return the number of rows in use."""
    if slots[term] < 0:
        slots[term], slot_terms[used], last_hits[used] = used, term, -1
        for column in range(sums.shape[1]):
            sums[used, column] = 0
        used += 1
    return used


@numba.njit(cache=True, error_model="numpy")
def _count_hits(
    graph: Graph,
    ballots: Ballots,
    aspect: int,
    query: int,
    used: int,
    slots: np.ndarray,
    slot_terms: np.ndarray,
    last_hits: np.ndarray,
    sums: np.ndarray,
    turnout: np.ndarray,
) -> int:
    weights, weightings = ballots.weights, ballots.weights.shape[1]
    ballot = 0
    for channel, offsets in enumerate(ballots.term_offsets):
        first = channel * (weightings + 1)
        best = first + weightings
        for hit in range(ballots.hit_offsets[query], ballots.hit_offsets[query + 1]):
            ballot += 1
            similarity, votes = ballots.similarities[hit], False
            for place in range(offsets[ballots.donors[hit]], offsets[ballots.donors[hit] + 1]):
                term = ballots.terms[place]
                if graph.aspects[term] != aspect:
                    continue
                votes = True
                for above in range(graph.ancestor_offsets[term], graph.ancestor_offsets[term + 1]):
                    ancestor = graph.ancestors[above]
                    if slots[ancestor] < 0:
                        used = _open(ancestor, used, slots, slot_terms, last_hits, sums)
                    slot = slots[ancestor]
                    if last_hits[slot] != ballot:
                        last_hits[slot] = ballot
                        for weighting in range(weightings):
                            sums[slot, first + weighting] += weights[hit, weighting]
                        sums[slot, best] = max(sums[slot, best], similarity)
            if votes:
                for weighting in range(weightings):
                    turnout[first + weighting] += weights[hit, weighting]
                turnout[best] = max(turnout[best], similarity)
        for column in range(first, best):
            if turnout[column] > 0:
                for slot in range(used):
                    sums[slot, column] /= turnout[column]
    return used


@numba.njit(cache=True)
def _grown(array: np.ndarray, least: int) -> np.ndarray:
    larger = np.empty((2 * len(array) + least, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


@numba.njit(cache=True, nogil=True)
def supporting_hits(
    graph: Graph, ballots: Ballots, channel: int, queries: np.ndarray, terms: np.ndarray, most: int
) -> np.ndarray:
    """For each (query, term), sorted by query, the first hits whose donors have it or a descendant; -1 pads a row."""
    found, counts = np.full((len(terms), most), -1), np.zeros(len(terms), np.int32)
    rows = np.full(len(graph.aspects), -1, np.int32)
    offsets, start = ballots.term_offsets[channel], 0
    while start < len(terms):
        stop = np.searchsorted(queries, queries[start], side="right")
        rows[terms[start:stop]] = np.arange(start, stop)
        missing = (stop - start) * most
        for hit in range(ballots.hit_offsets[queries[start]], ballots.hit_offsets[queries[start] + 1]):
            for term in ballots.terms[offsets[ballots.donors[hit]] : offsets[ballots.donors[hit] + 1]]:
                for above in range(graph.ancestor_offsets[term], graph.ancestor_offsets[term + 1]):
                    row = rows[graph.ancestors[above]]
                    if row >= 0 and counts[row] < most and found[row, max(counts[row] - 1, 0)] != hit:
                        found[row, counts[row]] = hit
                        counts[row] += 1
                        missing -= 1
            if not missing:
                break
        rows[terms[start:stop]] = -1
        start = stop
    return found
