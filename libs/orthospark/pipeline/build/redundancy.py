"""Which of a release's sequences are near-copies, and which stand for the others in a search."""

from pyspark.sql import Column, DataFrame, Window, WindowSpec
from pyspark.sql import functions as F

from orthospark.core.schemas import Role, Tier

_COUNTING_STRIDE = 8  # words are counted in one sequence of so many
_MANY_COPIES = 96  # sequences that share a sketched word
_SHARED_WORDS = 4  # of a sketch's 16: a near-copy has more of its cluster's words, and a mere homologue fewer
_NEAR_IDENTICAL_WORDS = 8  # which takes about 95% identity
_SEARCHED_COPIES = 4
_REPRESENTATIVES = 4  # of one most ancient orthogroup


def families_and_roles(donors: DataFrame) -> DataFrame:
    """Each sequence's `hash`, `family` and `role`. Choices go by hash, so most outlast a release."""
    lean = donors.select(
        *("hash", "tier", "sketch"),
        F.get("groups", 0).alias("widest"),
        F.try_element_at("groups", F.lit(-1)).alias("narrowest"),
        F.xxhash64("tier", "terms", "ec", F.lower("symbol"), F.try_element_at("groups", F.lit(-1))).alias("labels"),
    )
    marked = _with_representatives(_with_redundant(with_families(lean)))
    role = F.when(F.col("represents"), int(Role.REPRESENTATIVE)).when(F.col("is_redundant"), int(Role.REDUNDANT))
    return marked.select("hash", "family", role.otherwise(int(Role.MEMBER)).cast("byte").alias("role"))


def with_families(donors: DataFrame) -> DataFrame:
    """Add `family`, which near-copies share: the sequence's MinHash.

    Among thousands of near-copies, mutations alone yield dozens of MinHashes, enough to fill a list of hits. So
    sequences that are linked through words which many share all take the lowest of those words instead.
    """
    words = donors.select("hash", F.explode("sketch").alias("word"))
    word_counts = words.where(F.pmod("hash", F.lit(_COUNTING_STRIDE)) == 0).groupBy("word").count()
    clusters = (
        words.join(word_counts.where(F.col("count") * _COUNTING_STRIDE >= _MANY_COPIES), "word", "left_semi")
        .withColumn("shared_words", F.count("word").over(Window.partitionBy("hash")))
        .where(F.col("shared_words") >= _SHARED_WORDS)
        .withColumn("own_lowest", F.min("word").over(Window.partitionBy("hash")))
        .withColumn("linked_lowest", F.min("own_lowest").over(Window.partitionBy("word")))
        .groupBy("hash")
        .agg(F.min("linked_lowest").alias("cluster"))
    )
    return donors.join(clusters, "hash", "left").withColumn("family", F.coalesce("cluster", F.element_at("sketch", 1)))


def _with_redundant(sequences: DataFrame) -> DataFrame:
    """`is_redundant` marks all but a few of those that are nearly identical to the first with their labels."""
    alike = Window.partitionBy("family", "labels").orderBy("hash")
    shared = F.size(F.array_intersect("sketch", F.first("sketch").over(alike)))
    copies = sequences.withColumn("is_copy", shared >= _NEAR_IDENTICAL_WORDS).drop("sketch")
    is_surplus = F.col("is_copy") & (_count_so_far("is_copy", alike) > _SEARCHED_COPIES)
    return copies.withColumn("is_redundant", is_surplus & (F.col("tier") != int(Tier.EXPERIMENTAL)))


def _with_representatives(sequences: DataFrame) -> DataFrame:
    """`represents` marks the best-labelled members of a few narrow groups in each wide one, or else of each family."""
    grouped = sequences.withColumns({name: F.coalesce(name, "family") for name in ("widest", "narrowest")})
    narrow, wide = (Window.partitionBy(*keys).orderBy("tier", "hash") for keys in (["widest", "narrowest"], ["widest"]))
    firsts = grouped.repartition("widest").withColumn("is_first", F.row_number().over(narrow) == 1)
    return firsts.withColumn("represents", F.col("is_first") & (_count_so_far("is_first", wide) <= _REPRESENTATIVES))


def _count_so_far(flag: str, window: WindowSpec) -> Column:
    return F.count_if(flag).over(window.rowsBetween(Window.unboundedPreceding, Window.currentRow))
