"""Every command's arguments. Each imports its work only when it runs, since Faust alone takes most of a second."""

import importlib
import pkgutil

import typer

from services.arguments.common import commands


def all_commands() -> typer.Typer:
    """Each module here adds its commands to the group."""
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return commands
