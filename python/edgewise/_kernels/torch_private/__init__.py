"""Every private name of torch that Edgewise uses, and the questions that they answer.

A torch that lacks one still imports. What needs the name then takes a slower path, or raises.
"""
# ruff: noqa: F401

from torch.compiler import is_dynamo_compiling as is_dynamo_tracing
from torch.utils import _pytree as pytree

from edgewise._kernels.torch_private.checkpoints import (
    ends_recomputation,
    has_saved_tensor_hooks,
    packing_hook,
    wrap_recomputation,
)
from edgewise._kernels.torch_private.containers import children_by_key, register_container
from edgewise._kernels.torch_private.derivatives import (
    HAS_TRANSFORM_HOOKS,
    Function,
    apply_in_kernel,
    call_below_autograd,
    call_unbatched,
    forward_mode_enabled,
    gradients_in_use,
    outer_derivatives_enabled,
    pulled_back,
)
from edgewise._kernels.torch_private.devices import (
    assert_on_device,
    current_stream,
    default_store,
    is_warming_cuda_graphs,
)
from edgewise._kernels.torch_private.lookup import EXTENSION_FILE
from edgewise._kernels.torch_private.matmul import knowing_operand_order, trace_matmul_between
from edgewise._kernels.torch_private.memory import (
    shared_storage,
    shares_memory,
    version,
    version_of,
)
from edgewise._kernels.torch_private.modes import (
    NO_TENSORS,
    as_in_eager_mode,
    has_function_mode,
    in_forward_mode,
    is_compiler_running,
    is_exporting,
    is_jit_tracing,
    is_old_export_running,
    is_onnx_exporting,
    is_plain,
    is_traced_otherwise,
    is_tracing,
    is_transformed,
    outside_transforms,
    without_dispatch,
    would_miss_native_work,
)
from edgewise._kernels.torch_private.modules import (
    children_of,
    is_compiled,
    linear_parameters,
    registered_member,
    runs_forward_alone,
)
from edgewise._kernels.torch_private.subclasses import (
    NO_OVERRIDE,
    become,
    is_held_by_python_alone,
    overrides_apply,
    revive,
    tensor_without_memory,
    without_overrides,
)
from edgewise._kernels.torch_private.torchscript import ON_TENSORS
from edgewise._kernels.torch_private.tracers import (
    any_size,
    argument_types,
    assume,
    assume_size,
    compiler_takes_unknown_sizes,
    example_being_traced,
    is_called_by_jit_trace,
    keeping_fake_tensors,
    leave_compiler,
    never_compile,
    quieten_jit_tracer,
    register_fake,
    run_while_compiling,
    script_function,
    set_example_inputs,
    while_loop,
)
