"""`selbuild check`."""

from pathlib import Path

from selbuild.cli import options
from selbuild.cli.run import Run


@options.command(
    "check",
    "check models/ --against shipped/gen",
    "check models/ --kernels functions.yaml --policy policy.yaml --format github",
)
@options.inputs
@options.against(
    "A runtime that must run them: an emitted directory, a lock, a binary, a folder of those,"
    " or a release such as executorch==1.2. Repeat it for each."
)
@options.shared
@options.policy("Denied operators and dtypes; budgets.")
@options.formats(*options.REPORT, "github")
def command(run: Run, against: tuple[str, ...], policy: tuple[Path, ...]) -> None:
    """Find what would fail on a device, or break a policy.

    With no option, it checks the operators' names against the catalog.
    """
    from selbuild.api.builds import check
    from selbuild.diagnostics import all_problems
    from selbuild.model.selection import Selection
    from selbuild.model.selector import Selector
    from selbuild.report.check import check_document

    selection = Selection(Selector())
    with all_problems() as step:
        with step():
            # A binary may hold its models itself.
            selection = run.select(may_be_empty=bool(against))
        with step():
            left_out = run.exclusions
            report = check(
                selection, against=against, policy=policy, exclude=left_out, **run.shared
            )
    run.conclude(check_document(report), report.diagnostics, report.findings)
