"""PyTorch."""

from leaktrace.frameworks.record import FRAGMENTS, ONEDNN, OWN_LIMIT, Framework, Setting

# A script may switch either on after the import, so the driver's calls count as well as the variable.
_NO_SEGMENTS = r"expandable_segments: *True|cudaMallocAsync|MemCreate|MallocPhysical|(MemAlloc|Malloc)\w*Async"
_SETTINGS = (
    Setting(
        FRAGMENTS,
        "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
        device="gpu",
        since=(2, 1),
        unless=rf"{_NO_SEGMENTS}|^hip=[1-6]\.",
    ),
    Setting(
        FRAGMENTS,
        "Set PYTORCH_CUDA_ALLOC_CONF=max_split_size_mb:128, so that large blocks stay whole.",
        device="gpu",
        since=(1, 10),
        unless=f"{_NO_SEGMENTS}|max_split_size_mb",
    ),
    Setting(FRAGMENTS, "Set PYTORCH_NPU_ALLOC_CONF=expandable_segments:True.", "npu", (2, 1), unless=_NO_SEGMENTS),
    Setting(OWN_LIMIT, "Raise per_process_memory_fraction in the allocator's variable.", needs="per_process_memory_fr"),
    Setting(OWN_LIMIT, "Raise the share given to torch.cuda.set_per_process_memory_fraction.", device="gpu"),
    Setting(OWN_LIMIT, "Raise the share given to torch.npu.set_per_process_memory_fraction.", device="npu"),
    Setting(OWN_LIMIT, "Raise the share given to torch.mlu.set_per_process_memory_fraction.", device="mlu"),
    Setting(
        ONEDNN, "Or bound the cache with ONEDNN_PRIMITIVE_CACHE_CAPACITY.", since=(1, 12), unless="CACHE_CAPACITY="
    ),
)

TORCH = Framework(
    packages=("torch", "functorch"),
    operator_files=(
        r"/torch/(nn/(?!parallel/)|autograd/|amp/|cuda/|(fft|linalg|sparse|special|_refs|_prims|_decomp|_library)/"
        r"|(_tensor|_ops|_utils|_jit_internal|_compile|functional|overrides|storage|__init__)\.py"
        r"|utils/(_pytree|_contextlib|_device|checkpoint)\.py)|/einops/"
    ),
    layer_files=r"/torch/nn/",
    operator_functions=r"torch::autograd::VariableType::|at::_ops::\w+::call",
    core_libraries=r"^libtorch|^_C\.",
    parameter_types=("Parameter",),
    attribute_tables=("_modules", "_buffers", "_parameters"),
    parameter_code=(
        r"/torch/nn/(modules/\w+\.py (__init__|_apply)|parameter\.py \w+)$"
        r"|/transformers/modeling_utils\.py from_pretrained$"
    ),
    forward_code=r"/torch/nn/(modules/module\.py (_call_impl|__call__)$|functional\.py)|/torch/utils/checkpoint\.py",
    backward_code=r"/torch/autograd/__init__\.py (backward|grad)$| torch::autograd::Engine::evaluate_function",
    optimizer_code=r"/torch/optim/(?!lr_scheduler|swa_utils)",
    input_functions=(
        r"at::_ops::(rand|normal|zeros|ones|full|empty|arange|to_|_to_copy|_?pin_memory|lift_fresh)\w*::call"
        r"|torch::utils::tensor_ctor"
    ),
    joining_functions=r"at::_ops::(cat|concat\w*|[hv]?stack|clone)::call",
    recompute="torch.utils.checkpoint",
    submit_files=r"/torch/autograd/(__init__|graph)\.py",  # a thread for each device runs the backward pass
    loader_files=r"/torch/utils/data/(dataloader\.py|_utils/)",
    pinning_files=r"/torch/utils/data/_utils/pin_memory\.py",
    receiving_functions=r"rebuild_storage_fd",
    no_pinning="pin_memory=False",
    settings=_SETTINGS,
)
