"""`%dsagent` and `%%dsagent`: a thin layer over the command table."""

import re
from typing import Any

import traitlets
from IPython.core import completer
from IPython.core.error import UsageError
from IPython.core.magic import Magics, line_cell_magic, magics_class, no_var_expand

from ..commands.arguments import split_line
from ..commands.dispatch import dispatch
from ..outputs.cells.lines import as_in_cells
from ..runtime.errors import DSAgentError
from ..settings import DEFAULTS, FLAGS, Options
from ..workers.interrupts import never_losing_interrupts
from .completion import complete
from .context import Notebook

# One trait for each option, so that `%config DSAgent.budget = 30` sets its default.
Defaults: Any = type(
    "Defaults",
    (Magics,),
    {
        name: traitlets.Any(DEFAULTS[name], help=flag.help).tag(config=True)
        for name, flag in FLAGS.items()
    },
)


@magics_class
class DSAgent(Defaults):
    def __init__(self, shell: Any) -> None:
        super().__init__(shell)
        self.notebook = Notebook(shell, self.changed_defaults)

    @no_var_expand
    @line_cell_magic
    def dsagent(self, line: str, cell: str = "") -> None:
        """Plan, write and measure machine-learning pipelines for a table.

        ::

            %%dsagent df --target Survived --budget 60
            Predict who survived. The competition is scored on accuracy.

        `%dsagent --help` lists the flags and subcommands, and `%config DSAgent` their defaults.
        """
        try:
            with never_losing_interrupts(), self.notebook.serving() as request:
                if (body := request.current_body(cell)) is not None:
                    dispatch(self.notebook, split_line(line), body)
        except DSAgentError as error:
            # IPython leaves the traceback out for this exact type only.
            raise UsageError(as_in_cells(str(error), self.notebook.running_code)) from None
        except KeyboardInterrupt:
            from ..workers.local import close_local_executor

            close_local_executor()
            raise UsageError("Interrupted. Whatever had been measured is kept.") from None

    def follow(self) -> None:
        """The extension calls this, by name, when cells have changed."""
        self.notebook.follow()

    def changed_defaults(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in FLAGS}
        return {name: value for name, value in values.items() if value != DEFAULTS[name]}

    @traitlets.validate(*FLAGS)
    def _check_default(self, proposal: Any) -> Any:
        try:
            Options(**{proposal.trait.name: proposal.value})
        except DSAgentError as error:
            raise traitlets.TraitError(str(error)) from None
        return proposal.value

    def match(self, context: Any) -> dict[str, Any]:
        found = complete(context.text_until_cursor, self.notebook)
        if found is None:
            return {"completions": []}
        word, choices = found
        completions = [completer.SimpleCompletion(choice, type="param") for choice in choices]
        return {"completions": completions, "matched_fragment": word, "suppress": bool(choices)}

    def match_token(self, shell: Any, event: Any) -> list[str]:
        """IPython 7 replaces only the end of a word, after its last quote or other delimiter."""
        word, choices = complete(event.text_until_cursor, self.notebook) or ("", [])
        return [choice[len(word) - len(event.symbol) :] for choice in choices]


def allow_empty_body(lines: list[str]) -> list[str]:
    """IPython refuses a cell magic with no body, though ours often needs none."""
    is_bare = len(lines) == 1 and re.match(r"%%dsagent(\s|$)", lines[0])
    return [*lines, "\n"] if is_bare else lines


def load_ipython_extension(shell: Any) -> None:
    magics = shell.magics_manager.registry.get(DSAgent.__name__)
    if magics is not None:  # %reload_ext keeps the runs
        return
    magics = DSAgent(shell)
    shell.register_magics(magics)
    if hasattr(completer, "context_matcher"):
        matcher = completer.context_matcher(identifier="dsagent")
        shell.Completer.custom_matchers.append(matcher(lambda context: magics.match(context)))
    else:  # Colab has IPython 7
        shell.set_hook("complete_command", magics.match_token, re_key=r"\s*%%?dsagent\s")
    shell.input_transformers_cleanup.append(allow_empty_body)
