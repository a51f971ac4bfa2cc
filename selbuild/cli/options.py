"""Arguments and options that several commands share."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from selbuild.cli.output import Output, pass_output
from selbuild.cli.project import PROJECT_FILE, project_defaults, project_files, project_option
from selbuild.diagnostics import SelbuildError, error, failure

if TYPE_CHECKING:
    from selbuild.inputs.folders import Exclusions
    from selbuild.model.selection import Selection

F = TypeVar("F", bound=Callable[..., Any])
# Readers and the writer report a bad path themselves, together with all other problems.
ANY_PATH = click.Path(readable=False, path_type=Path)
ANY_INPUT = click.Path(readable=False, allow_dash=True)
# The parameters that name files which may lie in a folder of inputs or builds, and are neither.
_NO_MODELS = ("kernels", "policy", "aten", "derivatives", "file", "depfile")
# The commands about the next build. The others judge models, and room is none.
_WITH_ROOM = ("emit", "merge", "inspect", "why", "ops")


def _set_on_output(context: click.Context, option: click.Parameter, value: object) -> None:
    if value:
        setattr(context.ensure_object(Output), str(option.name), value)


color_option = click.option(
    "--color",
    type=click.Choice(["auto", "always", "never"]),
    expose_value=False,
    callback=_set_on_output,
    help="When to use colour. The default, auto, follows the terminal and NO_COLOR.",
)
strict_option = click.option(
    "--strict",
    is_flag=True,
    expose_value=False,
    callback=_set_on_output,
    help="Exit with 1 on a warning, and write nothing.",
)
_keep_option = click.option(
    "--keep",
    metavar="NAME",
    multiple=True,
    expose_value=False,
    callback=_set_on_output,
    help="Room for later models: an operator, a backend, or XnnpackBackend:int8. Repeatable.",
)


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """click keeps the last value of an option that is given twice, and says nothing."""
        parser = self.make_parser(ctx)
        singles = [
            p for p in self.params if isinstance(p, click.Option) and not (p.multiple or p.is_flag)
        ]
        for twin in map(copy, singles):
            twin.multiple = True
            twin.add_to_parser(parser, ctx)
        given = parser.parse_args(list(args))[0]
        if ctx.resilient_parsing or not set(ctx.help_option_names).isdisjoint(args):
            return super().parse_args(ctx, args)
        for option in singles:
            if isinstance(values := given.get(str(option.name)), list) and len(set(values)) > 1:
                raise repeated(option.opts[-1])
        _refuse_expanded_glob(args, given.get("inputs"))
        named = given.get("project")
        ctx.default_map = defaults = project_defaults(
            ctx, named[-1] if isinstance(named, list) else None
        )
        remaining = super().parse_args(ctx, args)
        if ctx.params.get("inputs") == () and isinstance(inputs := defaults.get("inputs"), list):
            ctx.params["inputs"] = tuple(inputs)  # click before 8.3 has no default for a list.
        return remaining

    def invoke(self, ctx: click.Context) -> object:
        """First refuses an output that would destroy something."""
        file, format = ctx.params.get("file"), ctx.params.get("format", "")
        if file and str(file) != "-" and os.path.isfile(file):
            from selbuild.inputs.overwrite import protect_inputs, protect_result

            names = {str(p.name) for p in self.params if isinstance(p.type, click.Path)} - {"file"}
            # `merge all.yaml new.pte -o all.yaml` loses nothing.
            protect_inputs([file], () if self.name == "merge" else _paths(ctx, names))
            protect_result(file, str(self.name), format)
        return super().invoke(ctx)


def _refuse_expanded_glob(words: Sequence[str], inputs: object) -> None:
    """`--against releases/*` makes inputs of all builds but the first, and some can be read."""
    for flag, build, word in zip(words, words[1:], words[2:], strict=False):
        is_beside = Path(word).parent == Path(build).parent != Path()
        if flag == "--against" and is_beside and isinstance(inputs, tuple) and word in inputs[1:]:
            hint = "give each build its own --against, or name their folder; put inputs first"
            raise failure(
                "build-as-input", "this follows a build, and would be an INPUT", word, hint
            )


def _paths(context: click.Context, parameters: Iterable[str]) -> list[Path]:
    values = (context.params.get(name) or () for name in parameters)
    return [Path(p) for value in values for p in (value if isinstance(value, tuple) else [value])]


def repeated(flag: str) -> SelbuildError:
    message = f"{flag} takes one value, and was given several"
    return SelbuildError(error("repeated-option", message, help="give it once"))


def command(name: str, *examples: str) -> Callable[[Callable[..., None]], click.Command]:
    """A command whose function takes the run's `Output` first. `examples` omit `selbuild`."""

    def decorate(function: Callable[..., None]) -> click.Command:
        epilog = "\b\nExample:\n" + "\n".join(f"  selbuild {example}" for example in examples)
        made = click.command(name, cls=_Command, epilog=epilog)(pass_output(function))
        if {"inputs", "target"} & {parameter.name for parameter in made.params}:
            project_option(made)
        if name in _WITH_ROOM:
            _keep_option(made)
        return color_option(strict_option(made))

    return decorate


exclude_option = click.option(
    "--exclude",
    metavar="PATH|GLOB",
    multiple=True,
    expose_value=False,
    callback=_set_on_output,
    help="Leave this out of the input directories. Repeat it for each.",
)


def exclusions(output: Output, others: Iterable[Path | None] = ()) -> Exclusions:
    """Those of `--exclude`, and the files that other options name."""
    from selbuild.inputs.folders import Exclusions

    named = filter(os.path.isfile, _paths(click.get_current_context(), _NO_MODELS))
    return Exclusions([*output.exclude, *named, *filter(None, others)])


def inputs(function: F) -> F:
    """Adds the parameters `inputs` and `derivatives`, and `--exclude`, for `select`."""
    function = exclude_option(function)
    function = click.option(
        "--derivatives",
        metavar="FILE|installed",
        type=ANY_INPUT,
        help="Add the operators that the gradients of trained operators call.",
    )(function)
    return click.argument("inputs", metavar="[INPUT...]", nargs=-1, type=ANY_INPUT)(function)


def select(
    output: Output,
    inputs: Sequence[str],
    derivatives: str | None = None,
    exclude: Iterable[Path | None] | Exclusions = (),
) -> Selection:
    """Reads the inputs. The caller passes `.diagnostics` to `output.warn` with its own."""
    from selbuild.inputs.folders import Exclusions
    from selbuild.inputs.selection import read_selection

    if not inputs:
        project = next(iter(project_files()), PROJECT_FILE)
        hint = f"name your models, or list them under 'inputs' in {project}"
        raise SelbuildError(error("usage", "no INPUT was given", help=hint))
    left_out = exclude if isinstance(exclude, Exclusions) else exclusions(output, exclude)
    found = read_selection(
        inputs,
        derivatives=derivatives,
        exclude=left_out,
        keep=output.keep,
        progress=output.progress,
    )
    typos = () if left_out is exclude else left_out.typos()
    return replace(found, diagnostics=(*found.diagnostics, *typos))


def format_option(*formats: str) -> Callable[[F], F]:
    """Adds the parameter `format`; the first is the default."""
    choice = click.Choice(formats)
    return click.option("--format", type=choice, default=formats[0], show_default=True)


output_file = click.option(
    "-o", "--output", "file", metavar="FILE", type=ANY_PATH, help="Write here, not to stdout."
)


_SHARED = {
    "target": click.option(
        "--target",
        type=click.Choice(["pytorch", "executorch"]),
        help="The runtime. The default is the one that the files are for.",
    ),
    "aten": click.option(
        "--aten",
        metavar="FILE|none",
        type=ANY_INPUT,
        help="ATen's native_functions.yaml. The default is an installed torchgen's, if any.",
    ),
    "kernels": click.option(
        "--kernels",
        metavar="NAME|FILE",
        multiple=True,
        type=ANY_PATH,
        help="portable, optimized, quantized, cortex_m or llm; a kernel library's YAML; "
        "or a file of your own operators. Repeat it for each.",
    ),
    "runtime_src": click.option(
        "--runtime-src",
        metavar="DIR",
        type=ANY_PATH,
        help="Your ExecuTorch checkout, to go by the rules of its kernels.",
    ),
    "release": click.option(
        "--release",
        metavar="X.Y",
        help="The release of ExecuTorch that the app is built with. A checkout implies it.",
    ),
    "links": click.option(
        "--links",
        metavar="NAME",
        multiple=True,
        help="A backend or kernel library that the app links, such as XnnpackBackend or quantized.",
    ),
}


def shared(function: Callable[..., None]) -> Callable[..., None]:
    """Adds the options of `make_context`, as the one parameter `shared`."""

    @wraps(function)
    def gathered(*arguments: Any, **keywords: Any) -> None:
        given = {name: keywords.pop(name) for name in _SHARED}
        function(*arguments, shared=given, **keywords)

    result: Callable[..., None] = gathered
    for option in reversed(_SHARED.values()):
        result = option(result)
    return result
