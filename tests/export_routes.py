"""The ways out of Python. Each takes a model and example arguments, and gives a function of
other arguments that returns a list of tensors."""

import io

import onnx
import onnxruntime
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves, tree_map

import dgl
from compilers import jit_trace

HAS_NEW_ONNX = torch.__version__ >= (2, 9)


class Call(torch.nn.Module):
    """A function as a module, with the layers that it uses."""

    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, torch.nn.ModuleList(layers)

    def forward(self, *args):
        return self.function(*args)


def _shapes(model, args):
    shapes = dgl.export.dynamic_shapes(*args)
    return (shapes,) if isinstance(model, Call) else shapes


def program_of(model, args, strict=False):
    return torch.export.export(model, args, dynamic_shapes=_shapes(model, args), strict=strict)


def exported(model, args):
    return program_of(model, args).module()


def strictly_exported(model, args):
    return program_of(model, args, strict=True).module()


def plain(model, args):
    program = dgl.export.to_plain(program_of(model, args))
    assert "edgewise" not in program.graph_module.code
    module = program.module()

    def is_graph(value):
        return isinstance(value, (dgl.DGLGraph, dgl.sparse.SparseMatrix))

    def as_dict(value):
        return dgl.export.graph_tensors(value) if is_graph(value) else value

    return lambda *given: module(*tree_map(as_dict, given, is_leaf=is_graph))


def compiled(model, args):
    torch.compiler.reset()
    return torch.compile(model, backend="aot_eager", fullgraph=True, dynamic=True)


def fx_traced(model, args):
    return make_fx(model, tracing_mode="symbolic", _allow_non_fake_inputs=True)(*args)


def _tensors(model, args):
    return dgl.export.named_tensors(model, *args)


def jit_traced(model, args):
    file, tensors = io.BytesIO(), tuple(_tensors(model, args).values())
    traced = jit_trace(dgl.export.OnTensors(model, *args), tensors, check_trace=False)
    torch.jit.save(traced, file)
    loaded = torch.jit.load(io.BytesIO(file.getvalue()))
    return lambda *given: loaded(*_tensors(model, given).values())


def in_onnxruntime(model, proto):
    onnx.checker.check_model(proto)
    assert {node.domain for node in proto.graph.node} <= {"", "ai.onnx"}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)

    def run(*given):
        tensors = _tensors(model, given)
        feed = {each.name: tensors[each.name].detach().numpy() for each in session.get_inputs()}
        return [torch.from_numpy(array) for array in session.run(None, feed)]

    return run


OLDER_EXPORTER = {"dynamo": False} if torch.__version__ >= (2, 5) else {}


def old_onnx(model, args):
    file, tensors = io.BytesIO(), _tensors(model, args)
    torch.onnx.export(
        dgl.export.OnTensors(model, *args),
        tuple(tensors.values()),
        file,
        input_names=list(tensors),
        dynamic_axes={name: [0] for name, each in tensors.items() if each.ndim},
        opset_version=18,
        **OLDER_EXPORTER,
    )
    return in_onnxruntime(model, onnx.load_from_string(file.getvalue()))


def new_onnx(model, args):
    names, shapes = list(_tensors(model, args)), _shapes(model, args)
    program = torch.onnx.export(  # It takes a last dict for keywords.
        model, (*args, {}), input_names=names, dynamic_shapes=shapes, dynamo=True, verbose=False
    )
    return in_onnxruntime(model, program.model_proto)


def check(route, model, example, *others):
    """Sends the model by this route, and compares it with eager mode on the other arguments."""
    served = route(model.eval(), example)
    for args in others:
        with torch.no_grad():
            got, want = served(*args), model(*args)
        assert_close(tree_leaves(got), tree_leaves(want), atol=1e-5, rtol=1e-4, equal_nan=True)
