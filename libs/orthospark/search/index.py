"""The seed index of a block of queries, and the look-up of targets' seeds in it."""

from typing import NamedTuple

import numpy as np

from orthospark.search.scoring import LETTER_BITS, Sequences, sequence_at
from orthospark.search.seeds import (
    NO_SEED,
    SHAPE_BITS,
    UNKNOWN_IN_QUERY,
    Scheme,
    Strip,
    flanks_of,
    hash_seed,
    lay_out,
    new_strip,
    pick_seeds,
    slot_sizes,
)
from orthospark.search.simd import LANES, TABLE_SIZE, at, kernel, prefetch, step, store

POSITION_BITS = 24  # an entry is eight bits of its seed's hash, then its position
BLOCK = 16  # the rows that an extension takes in one step
AHEAD = 64  # how many steps before its use memory is asked for

_FILTER_BITS_PER_SEED = 8
# A window of this length with this many pairs of equal residues is of low complexity. The averages are 7 and 66.
_LOW_COMPLEXITY = ((16, 28), (48, 190))
_RECENT = 4096  # how many of a query's seeds are remembered, to notice repeats


class Table(NamedTuple):
    """A hash table of seeds, behind a Bloom filter that fits a nearer cache."""

    filter: np.ndarray
    buckets: np.ndarray  # where each bucket starts in `entries`; two more than a power of two
    entries: np.ndarray
    flanks: np.ndarray  # of each entry, so that most chance matches end without a look at the query


class Index(NamedTuple):
    """A block of queries. Positions are those of its strip."""

    first: int  # the number of its first query among all queries
    starts: np.ndarray
    lengths: np.ndarray
    owners: np.ndarray  # the query at each LANES-th position
    codes: np.ndarray
    bias: np.ndarray  # summed over each BLOCK of positions
    table: Table


def build_index(queries: Sequences, own_bias: np.ndarray, first: int, last: int, scheme: Scheme) -> Index:
    """Index queries `first` to `last`, whose slots must take less than 2**POSITION_BITS bytes.

    `own_bias` is from `measure_bias`.
    """
    block = Sequences(queries.text, queries.offsets[first : last + 1])
    slots = slot_sizes(block)
    starts = LANES + np.concatenate([[0], np.cumsum(slots)])
    strip = new_strip(int(slots.sum()), UNKNOWN_IN_QUERY)
    bias = np.zeros(len(strip.codes), np.int8)
    seeds = np.empty(len(strip.codes) * len(scheme.patterns), np.uint32)
    scratch = np.zeros(TABLE_SIZE, np.int16), np.zeros((_RECENT, 2), np.int64)
    count = _collect_seeds(block, own_bias, starts, scheme, strip, bias, seeds, *scratch)

    size = 1 << max(count, 1024).bit_length()
    table = Table(
        np.zeros(size * _FILTER_BITS_PER_SEED // 64, np.int64),
        np.zeros(size // 2 + 2, np.uint32),
        np.zeros(count + 8, np.uint32),
        np.zeros(count + 8, np.uint32),
    )
    _fill_table(strip, scheme, seeds[:count], table)
    owners = np.repeat(np.arange(-1, len(slots), dtype=np.int32), np.diff(starts, prepend=0) // LANES)
    block_bias = np.einsum("ij->i", bias.reshape(-1, BLOCK), dtype=np.int16)
    return Index(
        first, starts.astype(np.int32), np.diff(block.offsets).astype(np.int32), owners, strip.codes, block_bias, table
    )


@kernel
def _collect_seeds(
    queries: Sequences,
    own_bias: np.ndarray,
    starts: np.ndarray,
    scheme: Scheme,
    strip: Strip,
    bias: np.ndarray,
    seeds: np.ndarray,
    by_letter: np.ndarray,
    recent: np.ndarray,
) -> int:
    count = 0
    lay_out(queries, count, len(starts) - 1, starts, strip)
    for query in range(len(starts) - 1):
        text, start = sequence_at(queries, query), starts[query]
        for row in range(len(text)):
            store(bias, start + row, at(own_bias, at(queries.offsets, query) + row))
        for window, limit in _LOW_COMPLEXITY:
            _mask_low_complexity(text, window, limit, strip.merits[start:], by_letter)
        end = pick_seeds(strip, start, len(text), scheme, seeds, count)
        count = _drop_repeats(strip, scheme, seeds, count, end, start, recent)
    return count


@step
def _mask_low_complexity(text: np.ndarray, window: int, limit: int, merits: np.ndarray, counts: np.ndarray) -> None:
    for letter in range(TABLE_SIZE):
        store(counts, letter, 0)
    pairs = masked = 0
    for row in range(len(text)):
        if row >= window:
            leaving = at(text, row - window) & LETTER_BITS
            store(counts, leaving, at(counts, leaving) - 1)
            pairs -= at(counts, leaving)
        entering = at(text, row) & LETTER_BITS
        pairs += at(counts, entering)
        store(counts, entering, at(counts, entering) + 1)
        if pairs >= limit:
            for position in range(max(masked, row + 1 - window), row + 1):
                store(merits, position, NO_SEED)
            masked = row + 1


@step
def _drop_repeats(
    strip: Strip, scheme: Scheme, seeds: np.ndarray, count: int, end: int, owner: int, recent: np.ndarray
) -> int:
    """Thin out one query's seeds, `seeds[count:end]`, lest repetitive proteins match at every pair of repeats."""
    for index in range(count, end):
        seed = at(seeds, index)
        hashed = hash_seed(strip, scheme, seed)
        slot = (hashed >> 48 & _RECENT - 1) * 2
        known = (at(recent, slot) == hashed) & (at(recent, slot + 1) == owner)
        store(recent, slot, hashed)
        store(recent, slot + 1, owner)
        store(seeds, count, seed)
        count += not known
    return count


@step
def _filter_word(table: Table, hashed: int) -> int:
    return hashed & len(table.filter) - 1


@step
def _filter_bits(hashed: int) -> int:
    return 1 << (hashed >> 58 & 63) | 1 << (hashed >> 52 & 63)


@step
def _bucket(table: Table, hashed: int) -> int:
    return hashed >> 20 & len(table.buckets) - 3


@step
def _tag(hashed: int) -> int:
    return (hashed >> 44 & 255) << POSITION_BITS


@kernel
def _fill_table(strip: Strip, scheme: Scheme, seeds: np.ndarray, table: Table) -> None:
    """A counting sort, which leaves each bucket's entries in the order of the seeds."""
    buckets = table.buckets
    for index in range(len(seeds)):
        hashed = hash_seed(strip, scheme, at(seeds, index))
        table.filter[_filter_word(table, hashed)] |= _filter_bits(hashed)
        buckets[_bucket(table, hashed)] += 1
    for bucket in range(1, len(buckets)):
        buckets[bucket] += buckets[bucket - 1]
    for index in range(len(seeds) - 1, -1, -1):
        prefetch(buckets, _bucket(table, hash_seed(strip, scheme, at(seeds, max(index - AHEAD, 0)))))
        hashed = hash_seed(strip, scheme, at(seeds, index))
        bucket = _bucket(table, hashed)
        buckets[bucket] -= 1
        store(table.entries, at(buckets, bucket), _tag(hashed) | at(seeds, index) >> SHAPE_BITS)
        store(table.flanks, at(buckets, bucket), flanks_of(strip, at(seeds, index)))


class Probes(NamedTuple):
    """Seeds of targets on their way through a table."""

    seeds: np.ndarray
    hashes: np.ndarray
    tags: np.ndarray
    begins: np.ndarray  # the entries of each seed's bucket
    ends: np.ndarray


def new_probes(size: int) -> Probes:
    """Room for `size` seeds."""
    size += AHEAD + 8
    seeds, tags, begins, ends = np.zeros((4, size), np.uint32)
    return Probes(seeds, np.zeros(size, np.int64), tags, begins, ends)


@step
def look_up_seeds(table: Table, strip: Strip, scheme: Scheme, probes: Probes, count: int) -> int:
    """Keep those of `count` seeds that pass the filter, find their buckets, and return how many they are.

    Each pass is free of branches, so that its cache misses overlap.
    """
    seeds, hashes = probes.seeds, probes.hashes
    for index in range(AHEAD):
        store(hashes, index, hash_seed(strip, scheme, at(seeds, index)))
    kept = 0
    for index in range(count):
        coming = hash_seed(strip, scheme, at(seeds, index + AHEAD))
        store(hashes, index + AHEAD, coming)
        prefetch(table.filter, _filter_word(table, coming))
        hashed = at(hashes, index)
        store(seeds, kept, at(seeds, index))
        kept += _filter_bits(hashed) & ~at(table.filter, _filter_word(table, hashed)) == 0
    for index in range(kept):
        store(hashes, index, hash_seed(strip, scheme, at(seeds, index)))
    for index in range(kept):
        prefetch(table.buckets, _bucket(table, at(hashes, index + AHEAD)))
        hashed = at(hashes, index)
        store(probes.tags, index, _tag(hashed))
        store(probes.begins, index, at(table.buckets, _bucket(table, hashed)))
        store(probes.ends, index, at(table.buckets, _bucket(table, hashed) + 1))
    return kept
