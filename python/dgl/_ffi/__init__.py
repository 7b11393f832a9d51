from dgl._ffi import base as base
