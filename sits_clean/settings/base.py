"""What all settings share: they are frozen, and checked once with every fault named."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from typing import Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from sits_clean.errors import InputError, listed

Function = TypeVar("Function", bound=Callable[..., Any])
AnySettings = TypeVar("AnySettings", bound=BaseModel)


def as_list(value: Any) -> Any:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def as_words(value: Any) -> Any:
    return [word.strip().lower() for item in as_list(value) for word in str(item).split(",")]


def one_of(choices: tuple[str, ...]) -> BeforeValidator:
    def check(value: Any) -> str:
        name = str(value).strip().lower().replace("_", "-")
        if name not in choices:
            raise ValueError(f"choose from {listed(choices, 20)}")
        return name

    return BeforeValidator(check)


class Settings(BaseModel):
    # Building validators on first use keeps `help` quick.
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )


def values_of(settings: BaseModel, part: type[BaseModel]) -> dict[str, Any]:
    """The values of one group of settings, to pass on as keyword arguments."""
    return {name: getattr(settings, name) for name in part.model_fields}


def validated(model: type[AnySettings], values: Mapping[str, Any], source: str = "") -> AnySettings:
    """The settings, or an error that lists every fault in them."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        faults = [_fault(model, detail) for detail in error.errors()]
        raise InputError(source + " ".join(list(dict.fromkeys(faults))[:10])) from None


def _fault(model: type[BaseModel], detail: Any) -> str:
    name = str(next(iter(detail["loc"]), ""))
    message = detail["msg"].removeprefix("Value error, ").rstrip(".")
    if detail["type"] == "missing":
        return f"The setting `{name}` is missing: add it."
    if detail["type"] == "extra_forbidden":
        near = get_close_matches(name, model.model_fields, 1)
        return f"There is no setting '{name}'" + (f": did you mean '{near[0]}'?" if near else ": remove it.")
    return f"Bad {name} {str(detail['input'])[:60]!r}: {message}." if name else f"{message}."


def with_keywords(*models: type[BaseModel]) -> Callable[[Function], Function]:
    """Spell out a function's ``**settings`` in its signature, so that the models stay the only list of them."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        own = [parameter for parameter in signature.parameters.values() if parameter.kind != parameter.VAR_KEYWORD]
        fields = {name: field for model in models for name, field in model.model_fields.items()}
        keywords = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=field.annotation)
            for name, field in fields.items()
            if name not in signature.parameters
        ]
        function.__signature__ = signature.replace(parameters=own + keywords)  # type: ignore[attr-defined]
        return function

    return decorate
