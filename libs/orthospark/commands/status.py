"""`status`: what a store holds. It starts no JVM."""

from collections.abc import Sequence
from dataclasses import dataclass

from orthospark.core.schemas import Tier
from orthospark.store.manifest import Manifest, Proteome, describe_fmax
from orthospark.store.store import Store


@dataclass(frozen=True)
class Status:
    manifest: Manifest
    proteomes: list[Proteome]  # on every release, oldest first

    def __str__(self) -> str:
        manifest = self.manifest
        releases = [
            (
                release.name + " (current)" * (release.name == manifest.current),
                release.date[:10],
                f"{release.sequences:,}",
                f"{sum(shard.sequences for shard in release.shards_of(Tier.EXPERIMENTAL)):,}",
                release.ontology_version,
            )
            for release in manifest.releases.values()
        ]
        models = [
            (
                model.method,
                model.version,
                model.release,
                ", ".join(r.name for r in manifest.releases.values() if model.attempt in r.champions.values()),
                describe_fmax(model.fmax),
            )
            for model in manifest.models.values()
        ]
        proteomes = [
            (
                p.name,
                p.release,
                p.date[:10],
                p.choices.method,
                f"{p.counts['proteins']:,}",
                f"{p.counts['annotated']:,}",
            )
            for p in sorted(self.proteomes, key=lambda proteome: proteome.name)
        ]
        tables = [
            _aligned(("Release", "Built", "Sequences", "Experimental", "Ontology"), releases),
            _aligned(("Model", "Version", "Trained on", "Champion of", "Validation Fmax"), models),
            _aligned(("Proteome", "Release", "Date", "Method", "Proteins", "Annotated"), proteomes),
        ]
        return "\n\n".join(tables)


def status(*, store: str) -> Status:
    """The store's finished releases, models and proteomes."""
    source = Store(store)
    return Status(source.manifest(), source.proteomes())


def _aligned(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *rows)]
    return "\n".join(lines if rows else [*lines, "(none)"])
