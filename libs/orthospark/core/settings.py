"""Typed settings: the packaged defaults.toml, then the user's file, then single overrides."""

import tomllib
from collections.abc import Mapping
from importlib import resources
from typing import Annotated, Any, Literal

import msgspec

from orthospark.core import files
from orthospark.core.errors import InputError

Count = Annotated[int, msgspec.Meta(ge=1)]
Fraction = Annotated[float, msgspec.Meta(ge=0, le=1)]
Percent = Annotated[float, msgspec.Meta(ge=0, le=100)]
EValue = Annotated[float, msgspec.Meta(gt=0)]
_SPEED_ONLY = ("wave_size", "block_residues", "workers")


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Values and their meanings stand once, in defaults.toml."""


class SparkSettings(Section, frozen=True):
    master: str
    driver_memory: str
    jars_folder: str
    maven_repository: str
    conf: dict[str, str | int | float | bool]


class BuildSettings(Section, frozen=True):
    shards: Annotated[int, msgspec.Meta(ge=0, le=100_000)]
    experimental_codes: tuple[str, ...]
    excluded_codes: tuple[str, ...]


class SearchSettings(Section, frozen=True):
    max_hits: Annotated[int, msgspec.Meta(ge=1, le=1000)]
    e_value: EValue
    wave_size: Annotated[int, msgspec.Meta(ge=1, le=250_000)]
    block_residues: Count


class PaperSettings(Section, frozen=True):
    neighbours: Annotated[int, msgspec.Meta(ge=1, le=1000)]
    identity: Percent
    coverage: Percent
    e_value: EValue
    verifier: Literal["xgboost", "random_forest", "logistic"]


class TrainSettings(Section, frozen=True):
    proteins: Annotated[int, msgspec.Meta(ge=10, le=50_000)]
    workers: Annotated[int, msgspec.Meta(ge=0)]
    seed: Annotated[int, msgspec.Meta(ge=0)]


class CutoffSettings(Section, frozen=True):
    precision: Fraction
    score: Fraction

    def __post_init__(self) -> None:
        if self.precision and self.score:
            raise ValueError("set a precision or a score, not both")


class ConsensusSettings(Section, frozen=True):
    classifier: Literal["xgboost", "adaboost"]
    adaboost_trees: Count
    min_similarity: Fraction


class EvaluateSettings(Section, frozen=True):
    bootstrap_draws: Annotated[int, msgspec.Meta(ge=1, le=1_000_000)]
    threshold_step: Annotated[float, msgspec.Meta(ge=0.001, le=0.5)]
    include_roots: bool


class UpdateSettings(Section, frozen=True):
    max_fmax_drop: Fraction


class MlflowSettings(Section, frozen=True):
    tracking_uri: str


class DownloadSettings(Section, frozen=True):
    orthodb_url: str
    swissprot_url: str
    go_url: str
    taxonomy_url: str


class Settings(Section, frozen=True):
    spark: SparkSettings
    build: BuildSettings
    search: SearchSettings
    paper: PaperSettings
    train: TrainSettings
    cutoff: CutoffSettings
    consensus: ConsensusSettings
    evaluate: EvaluateSettings
    update: UpdateSettings
    mlflow: MlflowSettings
    download: DownloadSettings

    def changed(self, overrides: Mapping[str, Any], origin: str | None = None) -> Settings:
        """A copy with other values, given by whole sections or as {"search.max_hits": 50}."""
        values = msgspec.to_builtins(self)
        for name, value in overrides.items():
            section, _, key = name.partition(".")
            given = {key: value} if key else value
            if section not in values or not isinstance(given, Mapping):
                raise InputError(f"unknown setting {name!r}; the sections are {', '.join(values)}", origin)
            values[section] |= given
        try:
            return msgspec.convert(values, Settings, strict=False)
        except msgspec.ValidationError as error:
            raise InputError(f"bad setting: {error}".replace("$.", ""), origin) from error

    def inheriting(self, sections: Mapping[str, Mapping[str, Any]]) -> Settings:
        """With the given values in place of those that are still the defaults."""
        own, defaults = self.recorded(), load_settings().recorded()
        return self.changed(
            {
                f"{section}.{key}": value
                for section, values in sections.items()
                for key, value in values.items()
                if key in own[section] and own[section][key] == defaults[section][key]
            }
        )

    def deciding(self, *sections: str) -> dict[str, Any]:
        """As `recorded`, without the settings that change only speed and memory."""
        return {
            section: {key: value for key, value in values.items() if key not in _SPEED_ONLY}
            for section, values in self.recorded(*sections).items()
        }

    def recorded(self, *sections: str) -> dict[str, Any]:
        """Sections for a log or a manifest. By default, all but those whose addresses may hold credentials."""
        values = msgspec.json.decode(msgspec.json.encode(self))  # as they will be read back: lists, not tuples
        return {name: values[name] for name in sections or values if name not in ("spark", "mlflow", "download")}


def load_settings(config: str | None = None, overrides: Mapping[str, Any] | None = None) -> Settings:
    """The defaults, changed by a TOML file and then by `overrides`."""
    defaults = resources.files(__package__).joinpath("defaults.toml").read_bytes()
    settings = msgspec.toml.decode(defaults, type=Settings)
    if config:
        with files.open_text(config) as text:
            try:
                settings = settings.changed(tomllib.loads(text.read()), config)
            except tomllib.TOMLDecodeError as error:
                raise InputError(f"not valid TOML: {error}", config) from error
    return settings.changed(overrides or {})
