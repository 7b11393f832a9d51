"""The entries of a data set's metadata.yaml."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import ClassVar, TypeVar

import yaml

from edgewise.errors import DGLError
from edgewise.graphbolt.type_keys import etype_str_to_tuple

_Entry = TypeVar("_Entry", bound="Entry")
_Parser = Callable[[object], object]
_REQUIRED = object()


class OnDiskFeatureDataFormat(str, enum.Enum):
    """How a tensor is stored.

    >>> import dgl.graphbolt as gb
    >>> [each.value for each in gb.OnDiskFeatureDataFormat]
    ['torch', 'numpy']
    """

    TORCH = "torch"
    NUMPY = "numpy"


class OnDiskFeatureDataDomain(str, enum.Enum):
    """What the rows of a feature belong to.

    >>> import dgl.graphbolt as gb
    >>> [each.value for each in gb.OnDiskFeatureDataDomain]
    ['node', 'edge', 'graph']
    """

    NODE = "node"
    EDGE = "edge"
    GRAPH = "graph"


class OnDiskGraphTopologyType(str, enum.Enum):
    """The class of a stored graph.

    >>> import dgl.graphbolt as gb
    >>> [each.value for each in gb.OnDiskGraphTopologyType]
    ['FusedCSCSamplingGraph']
    """

    FUSED_CSC_SAMPLING = "FusedCSCSamplingGraph"


class Entry:
    """Checked fields, given by name. Any others are kept in `extra_fields`.

    It can be a field of a pydantic model, as DGL's entries can.
    """

    FIELDS: ClassVar[dict[str, tuple[_Parser, object]]] = {}  # (parser, default)

    def __init__(self, /, **given: object) -> None:
        for name, (parse, default) in self.FIELDS.items():
            value = given.pop(name, None)
            if value is None and default is _REQUIRED:
                raise DGLError(f"{name} is missing")
            value = default if value is None else value
            try:
                setattr(self, name, None if value is None else parse(value))
            except DGLError as error:
                raise DGLError(f"{name}: {error}") from None
        self.extra_fields = {**_mapping(given.pop("extra_fields", None) or {}), **given}

    @classmethod
    def parse_obj(cls: type[_Entry], obj: object) -> _Entry:
        """The entry with some fields.

        Args:
            obj: A dict of them, or an entry.

        Returns:
            An entry of this class.
        """
        return obj if isinstance(obj, cls) else cls(**_mapping(obj))

    model_validate = parse_obj

    def model_dump(self) -> dict[str, object]:
        """All fields as plain data."""
        own = {name: _plain(getattr(self, name)) for name in self.FIELDS}
        return {**own, **{name: _plain(value) for name, value in self.extra_fields.items()}}

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self.model_dump().items())
        return f"{type(self).__name__}({fields})"

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> object:
        from pydantic_core import core_schema

        dump = core_schema.plain_serializer_function_ser_schema(cls.model_dump)
        return core_schema.no_info_plain_validator_function(cls.parse_obj, serialization=dump)

    @classmethod
    def __get_validators__(cls) -> Iterator[_Parser]:  # for pydantic 1
        yield lambda value: cls.parse_obj(value).model_dump()

    dict = model_dump


def _plain(value: object) -> object:
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, Entry):
        return value.model_dump()
    return value.value if isinstance(value, enum.Enum) else value


def _mapping(value: object) -> dict[str, object]:
    if not isinstance(value, Mapping):
        raise DGLError(f"expected fields such as 'name: value', but found {value!r:.60}")
    return {str(name): each for name, each in value.items()}


def _text(value: object) -> str:
    if not isinstance(value, (str, Path)) and type(value) is not int:
        raise DGLError(f"expected text, but found {value!r:.60}. Put it in quotes")
    return str(value)


def _edge_type(value: object) -> str:
    etype_str_to_tuple(_text(value))
    return _text(value)


def _count(value: object) -> int:
    if type(value) is not int or not 0 <= value < 2**62:
        raise DGLError(f"expected a whole number from 0, but found {value!r:.60}")
    return value


def _flag(value: object) -> bool:
    if value not in (True, False):
        raise DGLError(f"expected true or false, but found {value!r:.60}")
    return bool(value)


def _one_of(*choices: str) -> _Parser:
    def parse(value: object) -> str:
        if value not in choices:
            raise DGLError(f"expected one of {_plain(list(choices))}, but found {value!r:.60}")
        return choices[choices.index(value)]

    return parse


def _list_of(kind: type[Entry]) -> _Parser:
    def parse(values: object) -> list[Entry]:
        if not isinstance(values, (list, tuple)):
            raise DGLError(f"expected a list, but found {values!r:.60}")
        entries = []
        for number, value in enumerate(values, 1):
            try:
                entries.append(kind.parse_obj(value))
            except DGLError as error:
                raise DGLError(f"entry {number}: {error}") from None
        return entries

    return parse


_FILE: dict[str, tuple[_Parser, object]] = {
    "format": (_one_of(*OnDiskFeatureDataFormat), _REQUIRED),
    "path": (_text, _REQUIRED),
    "in_memory": (_flag, True),
}


class OnDiskFeatureData(Entry):
    """A feature in a file. Further fields become its metadata.

    Args:
        given: The fields, by keyword.
        domain: "node", "edge" or "graph".
        type: The node or edge type, if the graph has types.
        name: The feature's name.
        format: "numpy" or "torch".
        path: The file.
        in_memory: Whether to read all of it at once. By default, yes.

    >>> import dgl.graphbolt as gb
    >>> gb.OnDiskFeatureData(domain="node", name="x", format="numpy", path="x.npy").in_memory
    True
    """

    domain: OnDiskFeatureDataDomain
    type: str | None
    name: str
    format: OnDiskFeatureDataFormat
    path: str
    in_memory: bool
    FIELDS: ClassVar = {
        "domain": (_one_of(*OnDiskFeatureDataDomain), _REQUIRED),
        "type": (_text, None),
        "name": (_text, _REQUIRED),
        **_FILE,
    }


class OnDiskTVTSetData(Entry):
    """One column of a training, validation or test set.

    Args:
        given: The fields, by keyword.
        name: The attribute of `MiniBatch` that it becomes.
        format: "numpy" or "torch".
        path: The file.
        in_memory: Whether to read all of it at once. By default, yes.

    >>> import dgl.graphbolt as gb
    >>> gb.OnDiskTVTSetData(name="seeds", format="numpy", path="train.npy").in_memory
    True
    """

    name: str | None
    format: OnDiskFeatureDataFormat
    path: str
    in_memory: bool
    FIELDS: ClassVar = {"name": (_text, None), **_FILE}


class OnDiskTVTSet(Entry):
    """The items of one type in a training, validation or test set.

    Args:
        given: The fields, by keyword.
        type: The node or edge type, if the graph has types.
        data: The columns.

    >>> import dgl.graphbolt as gb
    >>> column = {"name": "seeds", "format": "numpy", "path": "train.npy"}
    >>> gb.OnDiskTVTSet(type="user", data=[column]).data[0].name
    'seeds'
    """

    type: str | None
    data: list[OnDiskTVTSetData]
    FIELDS: ClassVar = {"type": (_text, None), "data": (_list_of(OnDiskTVTSetData), _REQUIRED)}


class OnDiskTaskData(Entry):
    """A task. Further fields, such as `name` and `num_classes`, become its metadata.

    Args:
        given: The fields, by keyword.
        train_set: The items to train on, as an entry for each type.
        validation_set: The same to validate on.
        test_set: The same to test on.

    >>> import dgl.graphbolt as gb
    >>> gb.OnDiskTaskData(name="classes", num_classes=7).extra_fields
    {'name': 'classes', 'num_classes': 7}
    """

    train_set: list[OnDiskTVTSet]
    validation_set: list[OnDiskTVTSet]
    test_set: list[OnDiskTVTSet]
    FIELDS: ClassVar = dict.fromkeys(
        ("train_set", "validation_set", "test_set"), (_list_of(OnDiskTVTSet), ())
    )


class OnDiskGraphTopology(Entry):
    """A graph that `torch.save` stored.

    Args:
        given: The fields, by keyword.
        type: "FusedCSCSamplingGraph".
        path: The file.

    >>> import dgl.graphbolt as gb
    >>> gb.OnDiskGraphTopology(type="FusedCSCSamplingGraph", path="graph.pt").path
    'graph.pt'
    """

    type: OnDiskGraphTopologyType
    path: str
    FIELDS: ClassVar = {
        "type": (_one_of(*OnDiskGraphTopologyType), _REQUIRED),
        "path": (_text, _REQUIRED),
    }


class Nodes(Entry):
    """The `num` nodes of one `type`."""

    type: str | None
    num: int
    FIELDS: ClassVar = {"type": (_text, None), "num": (_count, _REQUIRED)}


class Edges(Entry):
    """The edges of one `type`, in the file `path` of the `format` "csv" or "numpy"."""

    type: str | None
    format: str
    path: str
    FIELDS: ClassVar = {
        "type": (_edge_type, None),
        "format": (_one_of("csv", "numpy"), _REQUIRED),
        "path": (_text, _REQUIRED),
    }


class RawGraph(Entry):
    """A graph as `nodes`, lists of `edges`, and the `feature_data` that become its attributes."""

    nodes: list[Nodes]
    edges: list[Edges]
    feature_data: list[OnDiskFeatureData]
    FIELDS: ClassVar = {
        "nodes": (_list_of(Nodes), _REQUIRED),
        "edges": (_list_of(Edges), _REQUIRED),
        "feature_data": (_list_of(OnDiskFeatureData), ()),
    }


class OnDiskMetaData(Entry):
    """A whole metadata.yaml.

    Args:
        given: The fields, by keyword.
        dataset_name: The name of the data set.
        graph: The graph, as lists of edges.
        graph_topology: The graph, as it was stored after preprocessing.
        feature_data: The features.
        tasks: The tasks.

    >>> import dgl.graphbolt as gb
    >>> gb.OnDiskMetaData(dataset_name="path").dataset_name
    'path'
    """

    dataset_name: str | None
    graph: RawGraph | None
    graph_topology: OnDiskGraphTopology | None
    feature_data: list[OnDiskFeatureData]
    tasks: list[OnDiskTaskData]
    FIELDS: ClassVar = {
        "dataset_name": (_text, None),
        "graph": (RawGraph.parse_obj, None),
        "graph_topology": (OnDiskGraphTopology.parse_obj, None),
        "feature_data": (_list_of(OnDiskFeatureData), ()),
        "tasks": (_list_of(OnDiskTaskData), ()),
    }

    def paths(self) -> list[str]:
        """Every file that is named."""
        sets = [own for task in self.tasks for name in task.FIELDS for own in getattr(task, name)]
        entries = [*self.feature_data, *(column for own in sets for column in own.data)]
        if self.graph is not None:
            entries += [*self.graph.edges, *self.graph.feature_data]
        return [entry.path for entry in (*entries, self.graph_topology) if entry is not None]


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> object:
        """Refuses a key that is given twice, of which YAML would drop the first."""
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise ValueError(f"line {key.start_mark.line + 1} repeats the key {key.value!r}")
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> dict[str, object]:
    """The fields in the file `path`."""
    try:
        with path.open("rb") as file:
            return _mapping(yaml.load(file, _Loader))
    except OSError as error:
        raise DGLError(f"{path} cannot be read: {error.strerror}.") from error
    except (yaml.YAMLError, ValueError, RecursionError, DGLError) as error:
        raise DGLError(f"{path}: {error}.") from error


def parse_metadata(fields: object, path: Path) -> OnDiskMetaData:
    """The `fields` of the file `path`, checked."""
    try:
        meta = OnDiskMetaData.parse_obj(fields)
    except DGLError as error:
        raise DGLError(f"{path}: {str(error).rstrip('.')}.") from None
    if not (meta.paths() or meta.dataset_name):
        raise DGLError(f"{path} has none of the fields {list(meta.FIELDS)}.")
    return meta
