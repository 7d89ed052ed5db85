"""The settings. Arguments beat `NIGHTREC_SECTION__KEY` variables, which beat `nightrec.toml`."""

import difflib
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    ByteSize,
    ConfigDict,
    Field,
    FiniteFloat,
    PlainSerializer,
    PositiveInt,
    PrivateAttr,
    SecretStr,
    ValidationError,
)
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict, SettingsError

from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.similarity.measures import MEASURES

FILE_NAME = "nightrec.toml"
ENV_PREFIX = "NIGHTREC_"


def _known_measure(name: str) -> str:
    if name not in MEASURES:
        raise ValueError(f"{name!r} is not a measure; choose from {', '.join(MEASURES)}")
    return name


def _shelf_name(name: str) -> str:
    if not name.strip() or ":" in name:
        raise ValueError("a shelf needs a name, and one with no colon, which `per` puts before a value")
    return name


MeasureName = Annotated[str, AfterValidator(_known_measure)]
NonNegative = Annotated[FiniteFloat, Field(ge=0)]
Seconds = Annotated[FiniteFloat, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]
ListLength = Annotated[int, Field(ge=1, le=1000)]
ShelfName = Annotated[str, AfterValidator(_shelf_name)]
# A query may hold a password of its own (dblink), so JSON says only that it is set.
_HIDDEN = PlainSerializer(lambda value: "set" if value else None, when_used="json")
Query = Annotated[str | None, _HIDDEN]
Relation = Literal["bought_together", "alternative", "next"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class SourcesSettings(Section):
    url: Annotated[SecretStr | None, _HIDDEN] = None
    ratings: Query = None
    events: Query = None
    items: Query = None
    item_features: Query = None
    exclusions: Query = None
    timeout_seconds: Seconds = 3600.0


class Ratings(Section):
    liked_from: FiniteFloat | Literal["auto", "counts"] = "auto"


class Events(Section):
    roles: dict[str, Literal["goal", "interest", "undo", "dislike", "ignore"]] = {}


class Similarity(Section):
    measures: tuple[MeasureName, ...] = ("euclidean", "pearson", "jaccard")
    between: tuple[Literal["items", "users"], ...] = ("items", "users")
    neighbors: PositiveInt | Literal["all"] = 20
    min_overlap: PositiveInt = 1
    shrinkage: NonNegative = 25.0


class Knn(Section):
    measure: MeasureName = "jaccard"
    neighbors: PositiveInt = 50


class NaiveBayesSettings(Section):
    alpha: NonNegative = 1.0
    threshold: Share = 0.5


class Recommendations(Section):
    top_k: ListLength = 10
    model: str = "blend"
    also_store: tuple[str, ...] = ("naive_bayes", "item_knn", "user_knn", "buy_again")
    max_per_feature: dict[str, PositiveInt] = {}
    allow_repeats: bool = False


class ShelfSettings(Section):
    """A key that is None is as in `[recommendations]`."""

    items: Query = None
    users: Query = None
    per: str | None = None
    top_k: ListLength | None = None
    model: str | None = None
    max_per_feature: dict[str, PositiveInt] | None = None
    allow_repeats: bool | None = None


class Related(Section):
    relations: tuple[Relation, ...] = get_args(Relation)
    top_k: ListLength = 20


class Experiment(Section):
    name: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    control_share: Annotated[float, Field(gt=0, lt=1)] = 0.1
    control: str = "popular"


class EvaluationSettings(Section):
    enabled: bool = True


class Runs(Section):
    keep: PositiveInt = 2
    max_shrink: Share = 0.3
    timeout_seconds: Seconds | None = None


class Schedule(Section):
    cron: str = "0 2 * * *"
    timezone: ZoneInfo = ZoneInfo("UTC")
    notify_block: str | None = None


class Resources(Section):
    threads: PositiveInt | None = None
    memory_limit: ByteSize | None = None
    dask_address: str | None = None


class Settings(BaseSettings):
    """The keys of `nightrec.toml` as arguments, with a dict for each section. No file is read."""

    model_config = SettingsConfigDict(env_prefix=ENV_PREFIX, env_nested_delimiter="__", extra="forbid")

    database_url: SecretStr = SecretStr("sqlite:///nightrec.db")
    database_schema: str | None = None
    sources: SourcesSettings = SourcesSettings()
    ratings: Ratings = Ratings()
    events: Events = Events()
    similarity: Similarity = Similarity()
    item_knn: Knn = Knn()
    user_knn: Knn = Knn()
    naive_bayes: NaiveBayesSettings = NaiveBayesSettings()
    recommendations: Recommendations = Recommendations()
    shelves: dict[ShelfName, ShelfSettings] = {}
    related: Related = Related()
    experiment: Experiment = Experiment()
    evaluation: EvaluationSettings = EvaluationSettings()
    runs: Runs = Runs()
    schedule: Schedule = Schedule()
    compute: Resources = Resources()

    _file: Path = PrivateAttr(default_factory=lambda: Path(FILE_NAME).absolute())

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**(_mistyped_variables() | values))
        except ValidationError as error:
            # A value that fits no branch of a union is reported once per branch; the first is enough.
            problems = {_name_of(problem): _describe(problem) for problem in reversed(error.errors())}
            place = "the settings file" if isinstance(self, _FileSettings) else "the arguments"
            raise NightrecError(
                f"{' '.join(reversed(problems.values()))} Correct it in {place} or in the "
                f"{ENV_PREFIX} variable that sets it."
            ) from None
        except SettingsError as error:
            raise NightrecError(
                f'{error}. In a variable, write a list or table as JSON: ["items"].'
            ) from None

    @property
    def file(self) -> Path:
        """Where the settings file is, or would be."""
        return self._file

    @property
    def folder(self) -> Path:
        """Where relative paths start from."""
        return self._file.parent

    @property
    def state_folder(self) -> Path:
        return self.folder / ".nightrec"

    def without_secrets(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={"database_url"})


class _FileSettings(Settings):
    """Here the arguments are a file's contents, which variables override."""

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings


def load_settings(config: str | Path | None = None) -> Settings:
    """Read `config`, or the working folder's settings file if there is one."""
    file = Path(config or FILE_NAME).absolute()
    try:
        written = tomllib.loads(file.read_text("utf-8-sig")) if config or file.exists() else {}
    except OSError as error:
        raise NightrecError(f"Cannot read {file}: {error.strerror}. Check its path.") from None
    except ValueError as error:
        raise NightrecError(f"{file} is not valid TOML: {error}. Correct it and try again.") from None
    settings = _FileSettings(**written)
    settings._file = file
    return settings


def as_settings(given: Settings | str | Path | None) -> Settings:
    return given if isinstance(given, Settings) else load_settings(given)


def setting_names() -> list[str]:
    """Every setting, as `section.key`."""
    return [
        dotted
        for name, value in Settings.model_construct()
        for dotted in ([f"{name}.{key}" for key, _ in value] if isinstance(value, Section) else [name])
    ]


def _mistyped_variables() -> dict[str, Any]:
    """Variables that were meant as settings but name none, which pydantic-settings would pass over."""
    known = Settings.model_fields
    keys = [name.removeprefix(ENV_PREFIX).lower() for name in os.environ if name.startswith(ENV_PREFIX)]
    return {
        key.replace("__", "."): None
        for key in keys
        if key.split("__")[0] not in known
        and ("__" in key or difflib.get_close_matches(key.replace("_", "."), setting_names(), cutoff=0.8))
    }


def _name_of(problem: Mapping[str, Any]) -> str:
    place = problem["loc"][: 3 if problem["loc"][0] == "shelves" else 2]
    return ".".join(part for part in place if part != "[key]")


def _describe(problem: Mapping[str, Any]) -> str:
    # The value itself is left out: it may be a password under a mistyped key.
    name = _name_of(problem)
    if problem["type"] != "extra_forbidden":
        return f"Setting {name}: {problem['msg'].removeprefix('Value error, ')}."
    if problem["loc"][0] == "shelves":
        return f"Unknown setting {name}; a shelf takes {', '.join(ShelfSettings.model_fields)}."
    same_key = [known for known in setting_names() if known.endswith(f".{name.split('.')[-1]}")]
    close = same_key or difflib.get_close_matches(name, [*setting_names(), *Settings.model_fields], n=1)
    return f"Unknown setting {name}" + (f" (did you mean {close[0]}?)." if close else ".")
