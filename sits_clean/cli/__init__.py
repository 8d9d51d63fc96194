"""The command line. It parses and prints; the library does the work, and is imported only when a command runs."""

import atexit
import errno
import gc
import io
import sys
import warnings
from contextlib import nullcontext
from typing import Any

import click

from sits_clean import __version__
from sits_clean.cli.accuracy import assess, design
from sits_clean.cli.console import with_flags
from sits_clean.cli.run import check, inspect, run
from sits_clean.cli.simulate import simulate
from sits_clean.cli.stages import classify, clean, sample, train
from sits_clean.cli.study import study
from sits_clean.errors import InputError
from sits_clean.runtime.memory import pool_memory


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def main(self, *args: Any, **kwargs: Any) -> Any:
        # On Windows click would expand globs, and so turn --masks "clouds/*.tif" into one mask and many rasters.
        return super().main(*args, windows_expand_args=False, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            # The libraries' warnings are about code, and all that users need to know comes as a note or an error.
            with nullcontext() if sys.warnoptions else warnings.catch_warnings(action="ignore"):
                return super().invoke(ctx)
        except InputError as error:
            raise click.ClickException(with_flags(str(error))) from None
        except OSError as error:
            if error.errno == errno.EPIPE:
                raise
            raise click.ClickException(
                f"{error}. Check free disk space and permissions, then run the same command again; "
                "earlier results are untouched."
            ) from None


@click.group(
    cls=_Commands, commands=[run, check, inspect, sample, clean, train, classify, design, assess, simulate, study]
)
@click.version_option(__version__)
@click.help_option("-h", "--help")
def main() -> None:
    """Map land cover from an NDVI time series and parcels whose labels are partly wrong."""
    # Importing the libraries makes a million lasting objects, which the collector would keep on scanning.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    pool_memory()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a class name must not crash a console that cannot show it
