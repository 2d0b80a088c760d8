"""The smart filter's arguments, checked once for Python callers and for HTTP."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, model_validator

from langchain_memu.domain import limits
from langchain_memu.domain.config import Settings
from langchain_memu.domain.errors import InputError, validating
from langchain_memu.domain.redaction import Redactor
from langchain_memu.domain.text import well_formed

Preset = Literal["accuracy", "recency", "similarity", "balanced"]
Factor = Callable[[dict[str, Any]], float]
Factors = Mapping[str, tuple[Factor, float]]

_TERMS = ("similarity", "time", "quality")
_DEFAULT_WEIGHTS = (0.5, 0.2, 0.3)
_PRESETS: dict[Preset, tuple[float, float, float]] = {
    "accuracy": (0.3, 0.2, 0.5),
    "recency": (0.3, 0.5, 0.2),
    "similarity": (0.7, 0.15, 0.15),
    "balanced": (0.4, 0.3, 0.3),
}


def _number(value: object) -> object:
    if isinstance(value, bool | str | bytes):
        raise ValueError("Input should be a number")
    return value


def _well_formed(value: object) -> object:
    return well_formed(value) if isinstance(value, str) else value


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("Input should not be blank")
    return text


_NUMBER = BeforeValidator(_number)
_TEXT = (BeforeValidator(_well_formed), AfterValidator(_not_blank))
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False), _NUMBER]
Fraction = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False), _NUMBER]
Question = Annotated[str, Field(min_length=1, max_length=limits.QUERY_CHARS), *_TEXT]
Answer = Annotated[str, Field(min_length=1, max_length=limits.MESSAGE_CHARS), *_TEXT]


class _Arguments(Settings):
    @classmethod
    def parse(cls, given: Mapping[str, object]) -> Self:
        """Check a call's arguments, raising an `InputError` that names the wrong ones."""
        with validating(InputError, "Invalid argument"):
            return cls.model_validate(given)


class Exchange(_Arguments):
    """A question and the answer that it was given."""

    query: Question
    response: Answer

    def redacted(self, redactor: Redactor) -> Self | None:
        """Return what may be stored, or `None` if nothing is left of either half."""
        kept = {"query": redactor.text(self.query), "response": redactor.text(self.response)}
        return self.model_copy(update=kept) if all(kept.values()) else None


class PairReview(_Arguments):
    """A review of a pair."""

    quality_score: Fraction
    corrected_response: Answer | None = None
    share: StrictBool = False

    def redacted(self, redactor: Redactor) -> Self:
        """Redact the correction. Dropping it would give its score to the answer that it rejects."""
        kept = redactor.text(self.corrected_response)
        if kept is None and self.corrected_response is not None:
            raise InputError(
                "The redact hook left nothing of corrected_response, so the review was not "
                "recorded. Reword the correction, or remove the pair with forget."
            )
        return self.model_copy(update={"corrected_response": kept})


class Criteria(_Arguments):
    """A query, which pairs may answer it, and how they are ranked."""

    query: Question
    limit: Annotated[int, Field(ge=1, le=limits.TOP_K), _NUMBER] = 10
    similarity_weight: Weight = _DEFAULT_WEIGHTS[0]
    time_weight: Weight = _DEFAULT_WEIGHTS[1]
    quality_weight: Weight = _DEFAULT_WEIGHTS[2]
    min_quality_score: Fraction = 0.7
    time_decay_days: Annotated[float, Field(gt=0, allow_inf_nan=False), _NUMBER] = 30
    preset: Preset | None = None
    include_unverified: StrictBool = False
    min_similarity: Fraction | None = None


class PairQuery(Criteria):
    """Criteria with custom factors, which are functions and so cannot come as JSON."""

    factors: dict[str, tuple[Factor, Weight]] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        if taken := self.factors.keys() & {*_TERMS, "time_factor", "weights"}:
            raise ValueError(f"factors: the name {min(taken)!r} is taken; choose another")
        if self.preset and self._given not in (_DEFAULT_WEIGHTS, _PRESETS[self.preset]):
            raise ValueError("preset: it sets the three weights; give it or them, not both")
        if not any(self._unscaled.values()):
            raise ValueError(
                "similarity_weight, time_weight and quality_weight are all 0; raise one of them"
            )
        return self

    @property
    def weights(self) -> dict[str, float]:
        """The weight of each term. They sum to 1."""
        weights = self._unscaled
        if abs(sum(weights.values()) - 1) < 1e-12:
            return weights
        # Scaled by the largest first, since the sum of huge weights would overflow.
        largest = max(weights.values())
        total = sum(weight / largest for weight in weights.values())
        return {name: weight / largest / total for name, weight in weights.items()}

    @property
    def _given(self) -> tuple[float, float, float]:
        return self.similarity_weight, self.time_weight, self.quality_weight

    @property
    def _unscaled(self) -> dict[str, float]:
        own = zip(_TERMS, _PRESETS[self.preset] if self.preset else self._given, strict=True)
        return dict(own) | {name: weight for name, (_, weight) in self.factors.items()}
