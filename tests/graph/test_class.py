"""DGLGraph is one class that can be read, and nothing adds to it."""

import inspect

import pytest

import dgl

METHODS = {
    name: inspect.unwrap(value.fget if isinstance(value, property) else value)
    for name, value in vars(dgl.DGLGraph).items()
    if callable(value) or isinstance(value, property)
}


def test_every_method_is_written_in_the_class():
    assert dgl.DGLGraph.__bases__ == (object,)
    assert {
        name for name, f in METHODS.items() if not f.__qualname__.startswith("DGLGraph.")
    } == set()


FUNCTIONS = {
    name: function
    for name in METHODS
    if inspect.isfunction(
        function := getattr(dgl.sampling, name, getattr(dgl.transforms, name, None))
    )
} | {"subgraph": dgl.node_subgraph, "to_networkx": dgl.to_networkx}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_method_takes_what_the_function_of_its_name_takes(name):
    def arguments(function):
        parameters = list(inspect.signature(function).parameters.values())[1:]
        return [(each.name, each.default, each.kind) for each in parameters]

    assert arguments(METHODS[name]) == arguments(FUNCTIONS[name])
