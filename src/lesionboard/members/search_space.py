"""A member's `search` key: the values that each of its other keys may take."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from lesionboard.spec import Spec

NOT_SEARCHED = ("kind", "of", "optional", "search", "trials")
MAX_CHOICES = 100


class Range(Spec):
    low: float = Field(allow_inf_nan=False)
    high: float = Field(allow_inf_nan=False)
    log: bool = False

    @model_validator(mode="after")
    def _can_be_drawn_from(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("a range needs `low` below `high`, and with `log` above 0")
        return self


def _range_or_choices(given: Any) -> Any:
    if isinstance(given, list) and 1 <= len(given) <= MAX_CHOICES:
        return given
    if isinstance(given, dict | Range):
        return Range.model_validate(given)
    raise ValueError(
        f"give up to {MAX_CHOICES} choices as [a, b], or a range as {{low: 1, high: 9, log: false}}"
    )


Space = dict[str, Annotated[Range | list[Any], BeforeValidator(_range_or_choices)]]


def extremes(values: Range | list[Any]) -> list[Any]:
    """Every choice, or both ends of a range."""
    return [values.low, values.high] if isinstance(values, Range) else values


def with_values(settings: dict[str, Any], values: dict[str, Any]) -> dict[str, Any]:
    """A copy of a member's settings, with these dotted keys set."""
    settings = dict(settings)
    for key, value in values.items():
        first, _, rest = key.partition(".")
        if rest:
            if not isinstance(inner := settings.get(first) or {}, dict):
                raise ValueError(f"search: {first} has no key {rest!r}, so search it as a whole")
            value = with_values(inner, {rest: value})
        elif isinstance(value, dict) and isinstance(settings.get(first), dict):
            value = with_values(settings[first], value)
        settings[first] = value
    return settings
