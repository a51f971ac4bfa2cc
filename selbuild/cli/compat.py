"""`selbuild compat`: the command lines of the runtimes' own scripts. See docs/compat.md."""

import click

from selbuild.cli import options
from selbuild.cli.run import Run
from selbuild.diagnostics import did_you_mean, failure, quoted
from selbuild.formats.writer import write_files
from selbuild.inputs.overwrite import protect_inputs, protect_models

# Each but PyTorch's gen_oplist is the function of that name in `scripts`.
SCRIPTS = (
    "executorch.gen_oplist",
    "executorch.gen_all_oplist",
    "executorch.gen_selected_op_variants",
    "executorch.gen_selected_prim_ops",
    "executorch.gen_max_kernel_num",
    "pytorch.gen_oplist",
    "pytorch.gen_selected_mobile_ops_header",
)
_NAMES = sorted({*SCRIPTS, *(script.partition(".")[2] for script in SCRIPTS)})


@options.command(
    "compat gen_oplist --model_file_path model.pte --output_path selected_operators.yaml",
    "compat pytorch.gen_oplist --help",
)
@click.argument(
    "script", shell_complete=lambda _, __, start: [n for n in _NAMES if n.startswith(start)]
)
@click.argument("arguments", metavar="[FLAG]...", nargs=-1, type=click.UNPROCESSED)
def compat_command(run: Run, script: str, arguments: tuple[str, ...]) -> None:
    """Stand in for one of ExecuTorch's or PyTorch's scripts.

    \b
    executorch: gen_oplist, gen_all_oplist, gen_selected_op_variants,
                gen_selected_prim_ops, gen_max_kernel_num
    pytorch:    gen_oplist, gen_selected_mobile_ops_header

    The flags tell the two gen_oplist apart; so does a name such as pytorch.gen_oplist.
    """
    from selbuild.cli import scripts

    words = list(map(scripts.hyphenated, arguments))
    script = _qualified(script, words)
    name = "gen_pytorch_oplist" if script == "pytorch.gen_oplist" else script.partition(".")[2]
    function = getattr(scripts, name)
    flags = scripts.Flags(script, function.__doc__, words)
    files, diagnostics = function(flags)
    run.warn([*flags.diagnostics, *diagnostics])
    if any(diagnostic.severity == "error" for diagnostic in diagnostics):
        run.exit_with_findings()
    protect_inputs(files, flags.inputs)
    protect_models(files)
    write_files(files)


# Whatever follows the script's name is the script's, --help included.
compat_command.allow_interspersed_args = False


def _qualified(name: str, words: list[str]) -> str:
    if name == "gen_oplist":
        is_pytorch = any(word.startswith(("--model-file-l", "--output-d")) for word in words)
        return f"{'pytorch' if is_pytorch else 'executorch'}.{name}"
    for script in SCRIPTS:
        if name in (script, script.partition(".")[2]):
            return script
    hint = did_you_mean(name, _NAMES) or "run 'selbuild compat --help'"
    raise failure("usage", f"no script {quoted(name)}", help=hint)
