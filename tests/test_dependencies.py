"""pyproject.toml declares what the package imports, within bounds that `make compat` tests."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
# Several distributions share the namespace `google`.
GOOGLE = {"protobuf": "protobuf", "type": "googleapis-common-protos"}
# They are internal, though no underscore says so.
INTERNAL = ("numba.core", "numba.np", "llvmlite", "aiokafka.protocol", "aiokafka.record")


def requirements(lines):
    return {canonicalize_name(each.name): each for each in map(Requirement, lines)}


REQUIRED = requirements(PROJECT["dependencies"])
SPARK = requirements(PROJECT["optional-dependencies"]["spark"])
APPRISE = requirements(PROJECT["optional-dependencies"]["apprise"])


def walk(node):
    """As `ast.walk`, without the branches that are for other versions of Python."""
    yield node
    children = ast.iter_child_nodes(node)
    if isinstance(node, ast.If) and (test := ast.unparse(node.test)).startswith("sys.version_info"):
        children = node.body if eval(test) else node.orelse
    for child in children:
        yield from walk(child)


def imports():
    """Each file of the package, with each dotted name that it imports and its distribution."""
    owners = packages_distributions() | {"pyspark": ["pyspark"]}
    owners["opentelemetry"] = ["opentelemetry-proto"]  # the tests' packages share that namespace
    for path in (ROOT / "stream_iforest").rglob("*.py"):
        for node in walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for name in (prefix + alias.name for alias in node.names):
                    top, *rest = name.split(".")
                    if top not in {*sys.stdlib_module_names, "stream_iforest"}:
                        owner = GOOGLE[rest[0]] if top == "google" else owners[top][0]
                        yield path, name, canonicalize_name(owner)


def operators(requirement):
    return {specifier.operator for specifier in requirement.specifier}


def test_every_import_is_declared():
    found = {owner for path, _, owner in imports() if path.name != "spark.py" or owner not in SPARK}
    assert {"numpy", "protobuf", "scikit-learn"} <= found
    assert found - set(REQUIRED | APPRISE) == set()


def test_every_dependency_has_a_floor():
    assert [name for name, each in (REQUIRED | SPARK).items() if ">=" not in operators(each)] == []


def test_a_dependency_whose_private_names_are_imported_has_a_ceiling():
    private = {owner for _, name, owner in imports() if "._" in name or name.startswith(INTERNAL)}
    assert "numba" in private
    assert [name for name in private if "<" not in operators(REQUIRED[name])] == []
