"""JSONPath rules, in Jayway's dialect: parsed by jsonpath-ng, and compiled once to a Python function."""

from processors.scoring.paths.compiler import Rule, compile_path
from processors.scoring.paths.parsing import parse_path
from processors.scoring.paths.running import TooCostly

__all__ = ["Rule", "TooCostly", "compile_path", "parse_path"]
