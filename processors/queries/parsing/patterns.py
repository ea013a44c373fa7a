"""Builds patterns and match_recognize: a method for each rule of `patterns.lark`."""

from lark import Token, v_args

from processors.queries.parsing.base import Builder, at, unsupported


@v_args(inline=True)
class PatternBuilder(Builder):
    def _unbuilt(self, word: Token) -> None:
        raise unsupported(word.lower(), at(word))

    PATTERN = MATCH_RECOGNIZE = _unbuilt
