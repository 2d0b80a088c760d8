"""Settings. Each is given as a dict or a model, and an unknown key is an error."""

import sys
from collections.abc import Mapping
from datetime import tzinfo
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, get_args
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field, SecretStr, model_validator

from langchain_memu.domain import limits
from langchain_memu.domain.errors import ConfigError, shown, validating
from langchain_memu.domain.records import FactType
from langchain_memu.domain.scope import DefaultScope

Method = Literal["rag", "llm", "hybrid", "auto"]
TopK = Annotated[int, Field(ge=1, le=limits.TOP_K, strict=True)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Settings(BaseModel):
    """Base of all settings: frozen, with unknown keys refused and values kept out of errors."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            for key in given.keys() - cls.model_fields.keys():
                raise ValueError(
                    f"unknown key {shown(key, 100)}; use {', '.join(cls.model_fields)}"
                )
        return given


S = TypeVar("S", bound=Settings)
Given = Mapping[str, Any] | BaseModel | None


def parse_settings(kind: type[S], given: object, argument: str) -> S:
    """Check `given` as `kind`, raising a `ConfigError` that names `argument`."""
    if isinstance(given, BaseModel) and not isinstance(given, kind):
        given = given.model_dump(exclude_unset=True)
    with validating(ConfigError, f"Invalid {argument}"):
        return kind.model_validate({} if given is None else given)


class UserConfig(Settings):
    """Declares the scope fields. The model's first field is the owner.

    A write, and every run of an integration, must give each required field. A run that leaves out
    an optional one reads across all its values, so require each field that keeps people apart.

    Example:
        class Tenant(BaseModel):
            org_id: str
            user_id: str

        MemoryService(user_config=UserConfig(model=Tenant))
    """

    model: type[BaseModel] = DefaultScope


class Profile(Settings):
    """How to reach a model: on an OpenAI-compatible endpoint, or named as `provider:model`."""

    api_key: SecretStr | None = None
    base_url: str | None = Field(default=None, repr=False)
    chat_model: str | None = None
    embed_model: str | None = None
    timeout: Positive = 60
    max_retries: int = Field(default=2, ge=0, le=10)
    max_tokens: int | None = Field(default=None, ge=1)
    embed_batch_size: int = Field(default=64, ge=1)
    structured_output: bool = False


class Profiles(Settings):
    """`default` names the chat model and `embedding` the embedder."""

    default: Profile | None = None
    embedding: Profile | None = None


class StoreConfig(Settings):
    """Where records live."""

    provider: Literal["inmemory", "chroma"] = "inmemory"
    path: Path | None = None
    url: str | None = Field(default=None, repr=False)
    client: Any = Field(default=None, repr=False)
    collection: str = "langchain-memu"

    @model_validator(mode="after")
    def _name_one_place(self) -> Self:
        places = sum(place is not None for place in (self.path, self.url, self.client))
        if self.provider == "inmemory" and places:
            raise ValueError('path, url and client need "provider": "chroma"')
        if self.provider == "chroma" and places != 1:
            raise ValueError('"chroma" needs exactly one of path, url and client')
        return self


class DatabaseConfig(Settings):
    """The store, and the memory that its indexes may take."""

    metadata_store: StoreConfig = StoreConfig()
    index_budget_mb: float = Field(default=512, ge=0, allow_inf_nan=False)


def parse_database(given: object, path: object) -> DatabaseConfig:
    """Check `database_config`, for which `path` is a shorthand."""
    config = parse_settings(DatabaseConfig, given, "database_config")
    if path is None:
        return config
    if path == "":
        raise ConfigError("path is blank. Name a directory, or pass None to stay in memory.")
    if "metadata_store" in config.model_fields_set:
        raise ConfigError("Name the store once: as path= or in database_config.")
    store = parse_settings(StoreConfig, {"provider": "chroma", "path": path}, "path")
    return config.model_copy(update={"metadata_store": store})


def parse_zone(given: object) -> tzinfo:
    """Check `timezone`."""
    try:
        return given if isinstance(given, tzinfo) else ZoneInfo(str(given))
    except (KeyError, ValueError, OSError, RecursionError):
        raise ConfigError(
            f'Unknown timezone {shown(given)}. Use a name like "Asia/Shanghai".'
        ) from None


class LayerConfig(Settings):
    """Whether a layer is read, and how many of its records are returned."""

    enabled: bool = True
    top_k: TopK = 3


class CategoryConfig(LayerConfig):
    """The category layer, at which a model may end a retrieval unless `stop_early` is off."""

    stop_early: bool = True


class ItemConfig(LayerConfig):
    """The item layer, which also has a choice of ranking."""

    top_k: TopK = 10
    ranking: Literal["relevance", "similarity", "salience"] = "relevance"
    recency_decay_days: Positive = 30
    rerank_top_k: TopK = 40
    rerank_weight: float = Field(default=1, gt=0, le=1)


class RetrieveConfig(Settings):
    """How the retrieve graph runs. Any key can be overridden for one call."""

    method: Method = "rag"
    route_intention: bool = True
    sufficiency_check: bool = True
    max_rounds: int = Field(default=1, ge=1, le=limits.ROUNDS, strict=True)
    min_score: float | None = Field(default=None, allow_inf_nan=False)
    explain: bool = False
    budget_tokens: int | None = Field(default=None, ge=0, le=limits.BUDGET_TOKENS, strict=True)
    profile: bool = True
    store_entries: bool = False
    """Whether the user's entries in a `MemuStore` are recalled too, as passages."""
    llm_budget_tokens: int = Field(default=4000, ge=200, le=sys.maxsize)
    category: CategoryConfig = CategoryConfig()
    item: ItemConfig = ItemConfig()
    resource: LayerConfig = LayerConfig()

    def overridden(self, options: Mapping[str, Any]) -> "RetrieveConfig":
        """Apply one call's options. A layer keeps the settings that they do not name."""
        if not options:
            return self
        merged = self.model_dump(exclude_unset=True)  # A budget obeys top_k only if it was set.
        for key, value in options.items():
            is_layer = isinstance(merged.get(key), dict) and isinstance(value, Mapping)
            merged[key] = {**merged[key], **value} if is_layer else value
        return parse_settings(RetrieveConfig, merged, "retrieve option")


class Category(Settings):
    """A topic. Items join it by their likeness to its description, and by its keywords."""

    name: str = Field(min_length=1, max_length=64)
    description: str = Field(default="", max_length=1000)
    keywords: tuple[str, ...] = ()


# The keywords are Chinese because the default embedder cannot place Chinese text.
DEFAULT_CATEGORIES = tuple(
    Category(name=name, description=description, keywords=tuple(keywords.split()))
    for name, description, keywords in [
        ("personal_info", "my name, age, birthday, where I live, my health, what I am allergic to",
         "名字 我叫 年龄 生日 住在 搬到 健康 过敏"),
        ("preferences", "what I like, love, prefer or dislike, my favorite food and music",
         "喜欢 最爱 讨厌 偏好 爱吃"),
        ("relationships", "my family, wife, husband, kids, parents, sister, brother, friends, pets",
         "家人 妻子 丈夫 孩子 女儿 儿子 妈妈 爸爸 姐姐 妹妹 哥哥 弟弟 朋友 宠物 猫 狗"),
        ("activities", "hobbies, sports, games and crafts that I play and do for fun",
         "爱好 运动 游戏 跑步 游泳 画画"),
        ("goals", "what I plan, hope and want to achieve, my dreams for the future",
         "目标 计划 打算 希望 梦想"),
        ("experiences", "what happened to me, trips and events that I went to, places I visited",
         "经历 旅行 旅游 去了 参加"),
        ("knowledge", "facts, explanations, how things work, what I learned or studied",
         "知识 学习 原理 方法"),
        ("opinions", "what I think and believe, my views and values", "觉得 认为 观点 相信"),
        ("habits", "my daily routine, what I usually do every morning, day or week",
         "习惯 每天 每周 经常"),
        ("work_life", "my job, career, company, colleagues, projects and work",
         "工作 公司 同事 项目 上班"),
    ]
)  # fmt: skip


class MemorizeConfig(Settings):
    """What `memorize` derives from what it stores."""

    categories: tuple[Category, ...] = Field(default=DEFAULT_CATEGORIES, max_length=100)
    memory_types: tuple[FactType, ...] = Field(default=get_args(FactType), min_length=1)
    extract: bool | None = None
    """Whether a chat model adds facts. By default it does, if there is one."""
    batch_turns: int = Field(default=1, ge=1, le=limits.BATCH_TURNS, strict=True)
    """How many unread user turns wait before a model reads them together."""
    retention_days: float | None = Field(default=None, gt=0, le=limits.RETENTION_DAYS, strict=True)
    """How long after it was said an item expires, unless it has an `expires_at`."""

    @model_validator(mode="after")
    def _name_categories_once(self) -> Self:
        if len({category.name for category in self.categories}) < len(self.categories):
            raise ValueError("two categories have the same name")
        return self
