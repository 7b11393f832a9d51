"""DGL's names and import paths for Edgewise's objects.

A module that both have is one module under two names; its `.pyi` file here is only for editors.
The `.py` files are the modules of DGL whose contents Edgewise arranges in another way.
"""

from typing import TYPE_CHECKING

from dgl import _aliases as _aliases

# isort: split
from dgl import _ffi as _ffi
from dgl import backend as backend
from dgl import convert as convert
from dgl import frame as frame
from dgl import generators as generators
from dgl import heterograph_index as heterograph_index
from dgl import init as init
from dgl import nn as nn
from dgl import readout as readout
from dgl import subgraph as subgraph
from dgl import udf as udf
from edgewise._api import *  # type: ignore[no-redef]  # noqa: F403

__version__ = "2.4.0+edgewise"

if TYPE_CHECKING:
    from dgl import multiprocessing as multiprocessing
else:
    __getattr__ = _aliases.import_on_use
