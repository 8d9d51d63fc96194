"""Flags made from the settings models, so that a flag, a recipe key and a keyword are one thing."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, get_origin

import click

METAVARS = {
    **dict.fromkeys(["label", "id", "validation_label"], "FIELD"),
    **dict.fromkeys(["parcels", "dates", "review", "validation", "map_within", "grid"], "FILE"),
    **dict.fromkeys(["seed", "jobs", "samples_per_class", "removal_step", "neighbors", "majority", "min_points"], "N"),
    **dict.fromkeys(["method", "classifier", "layer", "engine", "formats", "smoothing", "encoding"], "NAME"),
    **dict.fromkeys(["red", "nir", "extra_bands"], "BAND"),
    **dict.fromkeys(["start", "end"], "DATE"),
    **dict.fromkeys(["scale", "offset", "nodata", "resolution"], "NUMBER"),
    **dict.fromkeys(["crs", "parcels_crs"], "CRS"),
    **{"masks": "PATH", "where": "SQL", "classes": "TABLE", "step": "DAYS", "group_distance": "METRES"},
    **{"memory": "SIZE", "scheduler": "ADDRESS", "remove": "AMOUNT", "out": "DIR", "aoi": "AREA"},
    **{"season": "MM-DD", "margin": "SHARE", "expected_accuracy": "SHARE", "period": "FIELD", "piece_area": "HECTARES"},
    **{"collection": "NAME", "max_cloud": "PERCENT"},
}
PATH = click.Path(path_type=Path)

rasters_argument = click.argument("rasters", nargs=-1, required=True)


def _option(name: str, field: Any) -> click.Option:
    flag, text = "--" + name.replace("_", "-"), field.description
    if field.annotation is bool:
        declaration = f"{flag}/--no-{flag[2:]}" if field.default else flag
        return click.Option([declaration], is_flag=True, default=None, help=text)
    if isinstance(field.default, str | int):
        text += f" Default: {field.default}."
    multiple = get_origin(field.annotation) is list
    return click.Option([flag], multiple=multiple, metavar=METAVARS.get(name, "TEXT"), help=text)


class Command(click.Command):
    """A command that refuses a flag given twice, where click would let the second replace the first."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        given = Counter(self.make_parser(ctx).parse_args(list(args))[2])
        for option, count in given.items():
            if count > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag):
                raise click.UsageError(f"{option.opts[0]} is given {count} times, but takes one value. Keep one.", ctx)
        return super().parse_args(ctx, args)


class SettingsCommand(Command):
    """A command that also takes the fields of some models in ``sits_clean.settings`` as flags.

    Its function gets only the flags that were given, as text; the models supply defaults and check values.
    """

    def __init__(self, *args: Any, settings: Iterable[str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.settings = settings

    @cached_property
    def _flags(self) -> list[click.Option]:
        from sits_clean.settings import stages

        fields = {name: field for model in self.settings for name, field in getattr(stages, model).model_fields.items()}
        own = {parameter.name for parameter in self.params}
        ordered = sorted(fields, key=lambda name: not fields[name].is_required())
        return [_option(name, fields[name]) for name in ordered if name not in own]

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        own = super().get_params(ctx)
        return [*own[: len(self.params)], *self._flags, *own[len(self.params) :]]

    def invoke(self, ctx: click.Context) -> Any:
        for flag in self._flags:
            if ctx.get_parameter_source(str(flag.name)) is click.core.ParameterSource.DEFAULT:
                del ctx.params[str(flag.name)]
        return super().invoke(ctx)


def pick(model: Any, flags: dict[str, Any]) -> Any:
    """One model's settings, checked, out of a command's flags."""
    from sits_clean.settings.base import validated

    return validated(model, {name: value for name, value in flags.items() if name in model.model_fields})


parcels_option = click.option(
    "--parcels", required=True, multiple=True, type=PATH, metavar="FILE", help="Labelled polygons, points or raster."
)
