"""The entity classification sets of Ristoski, de Vries and Paulheim (2016).

Each says how its addresses become node and edge types. The predicates that give the label away
are left out.
"""

import re

from edgewise.data._rdf_graph import Entity, Predicate, RDFGraphDataset, Triple
from edgewise.data.dgl_dataset import Folder, Transform
from edgewise.data.utils import _get_dgl_url

__all__ = [
    "AIFBDataset",
    "AMDataset",
    "BGSDataset",
    "Entity",
    "MUTAGDataset",
    "RDFGraphDataset",
    "Relation",
]

Relation = Predicate  # DGL's name, which programs that subclass RDFGraphDataset import


class _Named(RDFGraphDataset):
    _NAME: str
    _CATEGORY: str
    _TELLING: tuple[str, ...]  # the predicates that hold the label
    _UNNAMED: str | None = None  # rdflib's kind of term, other than addresses, that makes nodes
    _ADDRESS_COLUMN = 0
    entity_prefix: str
    relation_prefix: str

    def __init__(
        self,
        print_every: int = 10000,
        insert_reverse: bool = True,
        raw_dir: Folder | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform | None = None,
    ) -> None:
        url = _get_dgl_url(f"dataset/rdf/{self._NAME}.zip")
        options = print_every, insert_reverse, raw_dir, force_reload, verbose, transform
        super().__init__(self._NAME, url, self._CATEGORY, *options)

    def parse_entity(self, term: str) -> Entity | None:
        """The node for a subject or object, or None to leave its triples out.

        Args:
            term: The term as rdflib read it.

        Returns:
            An entity, or None.
        """
        if (kind := type(term).__name__) in ("Literal", "BNode"):
            return Entity(str(term), f"_{kind}") if kind == self._UNNAMED else None
        address = str(term)
        return self._entity(address) if address.startswith(self.entity_prefix) else None

    def parse_relation(self, term: str) -> Predicate | None:
        """The edge type for a predicate, or None to leave its triples out.

        Args:
            term: The term as rdflib read it.

        Returns:
            A predicate, or None.
        """
        address = str(term)
        name = None if address in self._TELLING else self._relation(address)
        return None if name is None else Predicate(name)

    def process_idx_file_line(self, line: str) -> tuple[str, str]:
        """An entity's address and its label, from a line of the training or test set.

        Args:
            line: The line, with tabs between its cells.

        Returns:
            (address, label).
        """
        if len(cells := line.split("\t")) != 3:
            raise ValueError(f"the line {line[:80]!r} is not 3 cells between tabs")
        return cells[self._ADDRESS_COLUMN], cells[2]

    def _entity(self, address: str) -> Entity | None:
        raise NotImplementedError

    def _relation(self, address: str) -> str | None:
        raise NotImplementedError


class AIFBDataset(_Named):
    """A research institute. Predict the group of its "Personen". See `RDFGraphDataset`.

    It has one graph with types. The nodes of the type `predict_category` have "label", "train_mask"
    and "test_mask".

    Args:
        print_every: A hint of how often to report progress. Nothing is printed. Default: 10000.
        insert_reverse: Whether to add a relation "rev-NAME" for each. Default: True.
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: True.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.AIFBDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME, _CATEGORY, _UNNAMED = "aifb-hetero", "Personen", "Literal"
    entity_prefix = "http://www.aifb.uni-karlsruhe.de/"
    relation_prefix = "http://swrc.ontoware.org/"
    _TELLING = f"{relation_prefix}ontology#employs", f"{relation_prefix}ontology#affiliation"

    def _entity(self, address: str) -> Entity:
        steps = address.split("/")
        return Entity(steps[5], steps[3])

    def _relation(self, address: str) -> str:
        return address.split("/")[3 if address.startswith(self.relation_prefix) else -1]


class MUTAGDataset(_Named):
    """Molecules. Predict whether each "d" is mutagenic. See `RDFGraphDataset`.

    It has one graph with types. The nodes of the type `predict_category` have "label", "train_mask"
    and "test_mask".

    Args:
        print_every: A hint of how often to report progress. Nothing is printed. Default: 10000.
        insert_reverse: Whether to add a relation "rev-NAME" for each. Default: True.
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: True.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.MUTAGDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME, _CATEGORY, _UNNAMED = "mutag-hetero", "d", "Literal"
    entity_prefix = relation_prefix = "http://dl-learner.org/carcinogenesis#"
    _TELLING = (f"{relation_prefix}isMutagenic",)

    def _entity(self, address: str) -> Entity:
        name = address.removeprefix(self.entity_prefix)
        numbered = re.match("(d|bond)[0-9]", name)
        return Entity(name, numbered[1] if numbered else "")

    def _relation(self, address: str) -> str:
        return address.removeprefix(self.relation_prefix).split("/")[-1]

    def process_tuple(
        self, raw_tuple: Triple, sbj: Entity | None, rel: Predicate | None, obj: Entity | None
    ) -> tuple[Entity, Predicate, Entity] | None:
        """An entity whose name does not tell its type takes one from its place in the triple.

        Args:
            raw_tuple: The triple as it was read.
            sbj: Its parsed subject, or None.
            rel: Its parsed predicate, or None.
            obj: Its parsed object, or None.

        Returns:
            (subject, predicate, object), or None to leave the triple out.
        """
        if sbj is None or rel is None or obj is None:
            return None
        sbj.cls = sbj.cls or "SCHEMA"
        obj.cls = (
            (obj.cls or rel.cls) if raw_tuple[1].startswith(self.relation_prefix) else "SCHEMA"
        )
        return sbj, rel, obj


class BGSDataset(_Named):
    """British geology. Predict how each "Lexicon/NamedRockUnit" formed. See `RDFGraphDataset`.

    It has one graph with types. The nodes of the type `predict_category` have "label", "train_mask"
    and "test_mask".

    Args:
        print_every: A hint of how often to report progress. Nothing is printed. Default: 10000.
        insert_reverse: Whether to add a relation "rev-NAME" for each. Default: True.
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: True.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.BGSDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME, _CATEGORY, _ADDRESS_COLUMN = "bgs-hetero", "Lexicon/NamedRockUnit", 1
    entity_prefix = "http://data.bgs.ac.uk/"
    relation_prefix = "http://data.bgs.ac.uk/ref"
    status_prefix = "http://data.bgs.ac.uk/ref/CurrentStatus"
    _TELLING = (f"{relation_prefix}/Lexicon/hasLithogenesis",)

    def _entity(self, address: str) -> Entity | None:
        steps = address.split("/")[4:]
        if len(steps) != 3 or address.startswith(self.status_prefix):
            return None
        return Entity(steps[2], "/".join(steps[:2]))

    def _relation(self, address: str) -> str | None:
        if not address.startswith(self.relation_prefix):
            return address.replace(".", "_")
        steps = address.split("/")[4:]
        return "/".join(steps) if len(steps) > 1 else None


class AMDataset(_Named):
    """The Amsterdam Museum. Predict the category of each "proxy". See `RDFGraphDataset`.

    It has one graph with types. The nodes of the type `predict_category` have "label", "train_mask"
    and "test_mask".

    Args:
        print_every: A hint of how often to report progress. Nothing is printed. Default: 10000.
        insert_reverse: Whether to add a relation "rev-NAME" for each. Default: True.
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: True.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.AMDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME, _CATEGORY, _UNNAMED = "am-hetero", "proxy", "BNode"
    entity_prefix = relation_prefix = "http://purl.org/collections/nl/am/"
    _TELLING = f"{relation_prefix}objectCategory", f"{relation_prefix}material"

    def _entity(self, address: str) -> Entity:
        name = address.removeprefix(self.entity_prefix)
        kind, _, number = name.partition("-")
        return Entity(number, kind) if name.count("-") == 1 else Entity(name, "TYPE")

    def _relation(self, address: str) -> str:
        own = address.startswith(self.relation_prefix)
        return address.removeprefix(self.relation_prefix) if own else address.replace(".", "_")
