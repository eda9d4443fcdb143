"""An option that is typed twice never loses a value in silence."""

import logging
from collections import Counter
from typing import Any

import typer
from typer.core import TyperCommand, TyperOption

logger = logging.getLogger(__name__)

# Someone who repeats one of these wants both values. Any other is a setting, which a script may override.
_ONCE = {"--by", "--csv", "--layout", "--out", "--sheet", "--split", "--start-from", "--synonyms", "--test", "--valid"}


class CheckedCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, typed = self.make_parser(ctx).parse_args(args=list(args))
        for option, times in Counter(typed).items():
            if times == 1 or not isinstance(option, TyperOption) or option.multiple:
                continue
            flag = "/".join([*option.opts, *option.secondary_opts])
            if flag in _ONCE or option.metavar in ("FILE", "DATA", "COLUMN", "A,B|FILE"):
                raise typer.BadParameter(f"{flag} takes one value, and is given {times} times", ctx)
            if option.secondary_opts or not option.is_flag:
                logger.warning("%s is given %d times; the last one stands", flag, times)
        return super().parse_args(ctx, args)
