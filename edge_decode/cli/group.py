"""The top-level command. It lists the subcommands, and turns their errors into exit statuses."""

import os
import sys
from typing import Any

import click

from edge_decode.cli.commands import bundles, devices, examples, explain, grammars, run, serve, tune
from edge_decode.cli.reports import report_kernel_compilation
from edge_decode.signals import handle_ctrl_c


class _CommandGroup(click.Group):
    """Prints an expected error as one line, with status 1. A bug keeps its traceback."""

    def main(self, *args: Any, **keywords: Any) -> Any:
        with handle_ctrl_c(), report_kernel_compilation():
            return super().main(*args, **keywords)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            # The reader has all that it wants. Python would complain again as it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(0)
        except OSError as error:
            prefix = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{prefix}{error.strerror or error}") from error
        except (click.ClickException, click.exceptions.Exit):
            raise  # help and usage errors, which must not wait for the import below
        except Exception as error:
            from edge_automata import EdgeDecodeError

            if not isinstance(error, EdgeDecodeError):
                raise
            for each in getattr(error, "errors", [error]):
                click.echo(f"Error: {each}", err=True)
            ctx.exit(1)


@click.group(
    cls=_CommandGroup,
    commands=[
        run.run_command,
        explain.explain_command,
        examples.teach_command,
        tune.tune_command,
        examples.eval_command,
        serve.serve_command,
        grammars.compile_command,
        grammars.check_command,
        grammars.inspect_command,
        bundles.export_command,
        bundles.prefill_command,
        bundles.sign_command,
        bundles.verify_command,
        bundles.install_command,
        devices.doctor_command,
        devices.bench_command,
        devices.qualify_command,
        devices.cache_kernels_command,
        devices.cache_engine_command,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="edge-decode")
def main() -> None:
    """Make a small language model answer only in a given form.

    Exit status: 0 done, 1 bad input or a failed check, 2 bad usage, 3 an answer cut short,
    4 an answer declined.
    """
