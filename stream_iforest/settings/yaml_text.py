"""YAML in which scalars stay text until a setting's type says what they are.

YAML's own guesses would make a number of the password 0123, and false of a field named `no`.
"""

import os
import re
from typing import Any, ClassVar

import yaml

from stream_iforest.errors import UserError

_KEPT = ("tag:yaml.org,2002:null", "tag:yaml.org,2002:merge")


class _TextLoader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[Any] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag in _KEPT]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        names = [key.value for key, _ in node.value]
        for place, (key, _) in enumerate(node.value):
            if key.value in names[:place]:  # PyYAML would silently drop the first
                problem = f'"{key.value}" stands twice'
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def parse(text: str | bytes, where: str) -> Any:
    """The document, with `${VARIABLE}` filled in afterwards, so that its text is never YAML."""
    try:
        return map_texts(yaml.load(text, _TextLoader), _expand)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        # A password that starts with * or ! would be quoted as an alias or a tag.
        problem = re.sub(
            r"(alias|tag|handle) '.*", r"\1; put the value in quotes", str(error.problem)
        )
        hint = "; indent with spaces" if "'\\t'" in problem else ""
        raise UserError(f"{where}{line}: not valid YAML: {problem}{hint}") from None
    except yaml.reader.ReaderError as error:
        raise UserError(f"{where}: not UTF-8 text: {error.reason}") from None
    except RecursionError:
        raise UserError(f"{where}: nested too deeply") from None


def guessed(text: str) -> Any:
    """The number or truth value that a text spells, or else the text."""
    truth = yaml.SafeLoader.bool_values.get(text.lower())
    if truth is not None:
        return truth
    return int(text) if re.fullmatch(r"\d{1,3}(_\d{3})+|\d{1,30}", text) else text


def map_texts(value: Any, change: Any) -> Any:
    if isinstance(value, dict):
        return {key: map_texts(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _expand(text: str) -> str:
    return re.sub(r"\$\{(\w+)(?::-([^}]*))?\}", _variable, text)


def _variable(match: re.Match[str]) -> str:
    name, default = match.groups()
    if default is not None:
        return os.environ.get(name) or str(default)
    if name not in os.environ:
        raise UserError(f"the settings use {match[0]}, which is not set in the environment")
    return os.environ[name]
