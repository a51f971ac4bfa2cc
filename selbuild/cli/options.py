"""Arguments and options that several commands share."""

import inspect
import os
from collections.abc import Callable, Sequence
from copy import copy
from functools import reduce
from pathlib import Path

import click

from selbuild.cli.run import Run
from selbuild.diagnostics import SelbuildError, failure
from selbuild.inputs.classify import PROJECT_FILE
from selbuild.inputs.overwrite import protect_inputs, protect_result
from selbuild.inputs.project import find_project, read_project

Decorator = Callable[[Callable[..., None]], Callable[..., None]]
# Readers and the writer report a bad path themselves, together with all other problems.
ANY_PATH = click.Path(readable=False, path_type=Path)
ANY_INPUT = click.Path(readable=False, allow_dash=True)
REPORT = ("text", "json", "markdown", "html")


def _set_on_output(context: click.Context, option: click.Parameter, value: object) -> None:
    if value:
        setattr(context.ensure_object(Run), str(option.name), value)


project_option = click.option(
    "--project",
    metavar="FILE|none",
    help=f"The project file. The default is {PROJECT_FILE}, in this folder or above.",
)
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
        defaults: dict[str, object] = {}
        has_project = any(parameter.name == "project" for parameter in self.params)
        if has_project and (path := find_project(named[-1] if isinstance(named, list) else None)):
            values, searched = read_project(path)
            values["directory"] = values.get("output")  # Where `emit` writes.
            defaults = {name: value for name, value in values.items() if value not in (None, [])}
            ctx.ensure_object(Run).project = [path, *searched]
        ctx.default_map = defaults
        remaining = super().parse_args(ctx, args)
        if ctx.params.get("inputs") == () and isinstance(inputs := defaults.get("inputs"), list):
            ctx.params["inputs"] = tuple(inputs)  # click before 8.3 has no default for a list.
        return remaining

    def invoke(self, ctx: click.Context) -> object:
        """First refuses an output that would destroy something."""
        run, file = ctx.ensure_object(Run), ctx.params.get("file")
        run.params = ctx.params
        if file and str(file) != "-" and os.path.isfile(file):
            names = {str(p.name) for p in self.params if isinstance(p.type, click.Path)} - {"file"}
            # `merge all.yaml new.pte -o all.yaml` loses nothing.
            protect_inputs([file], () if self.name == "merge" else run.paths(names))
            protect_result(file, str(self.name), ctx.params["format"])
        assert self.callback
        _, *wanted = inspect.signature(self.callback).parameters
        return self.callback(run, *(ctx.params[name] for name in wanted))


def _refuse_expanded_glob(words: Sequence[str], inputs: object) -> None:
    """`--against releases/*` makes inputs of all builds but the first, and some can be read."""
    for flag, build, word in zip(words, words[1:], words[2:], strict=False):
        is_beside = Path(word).parent == Path(build).parent != Path()
        if flag == "--against" and is_beside and isinstance(inputs, tuple) and word in inputs[1:]:
            hint = "give each build its own --against, or name their folder; put inputs first"
            raise failure(
                "build-as-input", "this follows a build, and would be an INPUT", word, hint
            )


def repeated(flag: str) -> SelbuildError:
    message = f"{flag} takes one value, and was given several"
    return failure("repeated-option", message, help="give it once")


def command(*examples: str) -> Callable[[Callable[..., None]], click.Command]:
    """Its function takes the `Run`, and the parameters that it names. Examples omit `selbuild`."""

    def decorate(function: Callable[..., None]) -> click.Command:
        epilog = "\b\nExample:\n" + "\n".join(f"  selbuild {example}" for example in examples)
        name = examples[0].split()[0]
        made = click.command(name, cls=_Command, epilog=epilog)(function)
        if {"inputs", "target"} & {parameter.name for parameter in made.params}:
            project_option(made)
        return color_option(strict_option(made))

    return decorate


def _together(*decorators: Decorator) -> Decorator:
    return lambda function: reduce(lambda made, add: add(made), reversed(decorators), function)


def formats(*choices: str) -> Decorator:
    """Adds the parameters `format` and `file`. The first is the default."""
    choice = click.Choice(list(dict.fromkeys(choices)))
    return _together(
        click.option("--format", type=choice, default=choices[0], show_default=True),
        click.option(
            "-o",
            "--output",
            "file",
            metavar="FILE",
            type=ANY_PATH,
            help="Write here, not to stdout.",
        ),
    )


def against(help: str) -> Decorator:
    return click.option("--against", metavar="BUILD", type=ANY_INPUT, multiple=True, help=help)


def policy(help: str) -> Decorator:
    return click.option("--policy", metavar="FILE", type=ANY_PATH, multiple=True, help=help)


all_rows = click.option("--all", "everything", is_flag=True, help="Cut no table or list short.")
exclude = click.option(
    "--exclude",
    metavar="PATH|GLOB",
    multiple=True,
    help="Leave this out of folders of inputs or builds. Repeat it for each.",
)
models = _together(
    click.argument("inputs", metavar="[INPUT...]", nargs=-1, type=ANY_INPUT), exclude
)
inputs = _together(
    models,
    click.option(
        "--derivatives",
        metavar="FILE|installed",
        type=ANY_INPUT,
        help="Add the operators that the gradients of trained operators call.",
    ),
)
keep = click.option(
    "--keep",
    metavar="NAME",
    multiple=True,
    help="Room for later models: an operator, a backend, or XnnpackBackend:int8. Repeatable.",
)
# The options of `make_context`.
shared = _together(
    click.option(
        "--target",
        type=click.Choice(["pytorch", "executorch"]),
        help="The runtime. The default is the one that the files are for.",
    ),
    click.option(
        "--aten",
        metavar="FILE|none",
        type=ANY_INPUT,
        help="ATen's native_functions.yaml. The default is an installed torchgen's, if any.",
    ),
    click.option(
        "--kernels",
        metavar="NAME|FILE",
        multiple=True,
        type=ANY_PATH,
        help="portable, optimized, quantized, cortex_m or llm; a kernel library's YAML; "
        "or a file of your own operators. Repeat it for each.",
    ),
    click.option(
        "--runtime-src",
        metavar="DIR",
        type=ANY_PATH,
        help="Your ExecuTorch checkout, to go by the rules of its kernels.",
    ),
    click.option(
        "--release",
        metavar="X.Y",
        help="The release of ExecuTorch that the app is built with. A checkout implies it.",
    ),
    click.option(
        "--links",
        metavar="NAME",
        multiple=True,
        help="A backend or kernel library that the app links, such as XnnpackBackend or quantized.",
    ),
)
