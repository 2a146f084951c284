"""Finds the one cluster in a file of YAML documents."""

from collections.abc import Iterator
from typing import Any

from schedref.conformance.errors import InputError
from schedref.conformance.views.ray_releases import Release
from schedref.engine._yaml import YamlError
from schedref.invariants.text import listing
from schedref.simulation.cluster import kuberay, launcher
from schedref.simulation.cluster.cluster import Cluster
from schedref.simulation.cluster.documents import read_values
from schedref.simulation.cluster.fields import Fields

LISTS = ("List", *(f"{kind}List" for kind in kuberay.KINDS))
EXPECTED = (
    "expected a RayCluster, RayJob or RayService, or a cluster launcher file with "
    "available_node_types"
)


def read_manifest(path: str, name: str | None = None, release: Release | None = None) -> Cluster:
    """`name` chooses among several clusters. `release` overrides what the file says."""
    try:
        return cluster_in(read_values(path), name, release)
    except YamlError as error:
        raise InputError(str(error)) from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def cluster_in(
    documents: list[Any], name: str | None = None, release: Release | None = None
) -> Cluster:
    objects = list(_objects(documents))
    clusters = [one for one in objects if _is_kuberay(one) or one.has("available_node_types")]
    if not clusters:
        raise InputError(f"no cluster in it: {EXPECTED}{_hint(objects)}")
    chosen = [one for one in clusters if name in (None, _name(one), _full_name(one))]
    if len(chosen) != 1:
        problem = "several clusters" if chosen else f"no cluster called {name!r}"
        raise InputError(
            f"{problem}; give --name with one of: {listing(map(_full_name, clusters))}"
        )
    return (kuberay.read if _is_kuberay(chosen[0]) else launcher.read)(chosen[0], release)


def _objects(documents: list[Any]) -> Iterator[Fields]:
    for document in documents:
        if isinstance(document, dict):
            fields = Fields(document, line=getattr(document, "line", 1))
            is_list = str(fields.get("kind")) in LISTS
            yield from fields.sections("items") if is_list else [fields]


def _is_kuberay(document: Fields) -> bool:
    return str(document.get("kind")) in kuberay.KINDS


def _name(document: Fields) -> str:
    return kuberay.name_of(document) if _is_kuberay(document) else launcher.name_of(document)


def _full_name(document: Fields) -> str:
    return f"{document.text('kind')}/{_name(document)}".removeprefix("/")


def _hint(objects: list[Fields]) -> str:
    if any("head" in one.values and "worker" in one.values for one in objects):
        return ". These look like Helm values: give the output of `helm template`"
    kinds = dict.fromkeys(one.text("kind") for one in objects if one.has("kind"))
    return f"; found {listing(list(kinds)[:10])}" if kinds else ""
