"""The commands under one name, and the one place where errors become exit statuses."""

import os
import sys
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import click

from edge_decode.cli import commands
from edge_decode.cli.ctrl_c import interruptible


class _Group(click.Group):
    def main(self, *args: Any, **keywords: Any) -> Any:
        with interruptible():
            return super().main(*args, **keywords)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name.replace("_", "-") for module in iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = import_module(f"{commands.__name__}.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            # The reader has all that it wants. Python would complain again as it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(0)
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}") from error
        except (click.ClickException, click.exceptions.Exit):
            raise  # help and usage errors, which must not wait for the import below
        except Exception as error:
            from edge_automata.errors import EdgeDecodeError

            if not isinstance(error, EdgeDecodeError):
                raise
            for each in getattr(error, "errors", [error]):
                click.echo(f"Error: {each}", err=True)
            ctx.exit(1)


@click.group(
    cls=_Group,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="edge-decode")
def main() -> None:
    """Make a small language model answer only in a given form.

    Exit status: 0 done, 1 bad input or a failed check, 2 bad usage, 3 an answer cut short.
    """
