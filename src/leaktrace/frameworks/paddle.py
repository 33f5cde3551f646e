"""PaddlePaddle. What is `base` was `fluid` until version 2.6."""

from leaktrace.frameworks.record import FRAGMENTS, ONEDNN, OWN_LIMIT, Framework, Setting

_OTHER_POOL = r"^FLAGS_allocator_strategy=(?!auto_growth)"
_SETTINGS = (
    Setting(
        FRAGMENTS,
        "Set FLAGS_free_idle_chunk=1 in the environment, so that the pool gives each chunk back when it empties.",
        unless=rf"^FLAGS_free_idle_chunk=[1tTyY]|{_OTHER_POOL}|MemCreate|MemAlloc\w*Async",
    ),
    # FLAGS_fraction_of_gpu_memory_to_use only sizes the chunks of the older pool.
    Setting(OWN_LIMIT, "Raise FLAGS_gpu_memory_limit_mb.", device="gpu"),
    Setting(ONEDNN, "Or bound the cache with the Config's set_mkldnn_cache_capacity.", needs=r"Predictor|/inference/"),
)

PADDLE = Framework(
    packages=("paddle",),
    operator_files=(
        r"/paddle/(nn/|tensor/|autograd/|amp/|utils/(decorator_utils|layers_utils)\.py"
        r"|(base|fluid)/(dygraph/|layers/|(framework|layer_helper\w*|variable_index|wrapped_decorator)\.py))"
    ),
    layer_files=r"/paddle/nn/",
    operator_functions=r"_ad_func\b",
    core_libraries=r"^libpaddle",
    parameter_types=("EagerParamBase", "ParamBase"),
    attribute_tables=("_sub_layers", "_buffers", "_parameters"),
    parameter_code=r"/paddle/\S+ (create_parameter|_transform|_to_impl)$",
    forward_code=r"/paddle/(nn/layer|fluid/dygraph)/layers\.py __call__$|/paddle/nn/functional/",
    backward_code=r"/paddle/\S+(patch_methods|backward_mode|dygraph/base)\.py (backward|grad)$",
    optimizer_code=r"/paddle/(optimizer/(?!lr\.py)|fluid/optimizer\.py)",
    input_functions=(
        r" (uniform|gaussian|randint|full|empty|arange)\w*_ad_func\b"
        r"|paddle::pybind::(TensorInit|tensor_method__copy_to)"
    ),
    joining_functions=r" (concat|stack|assign)_ad_func\b",
    recompute="paddle.distributed.fleet.utils.recompute",
    compiling_code=r"Interpreter(Core)?::(Build|Convert|PreAnalysis)|/executor\.py \w*program_and_executor",
    compiling_advice=(
        "The executor keeps a compiled copy of each version of a program. An operator that is called in the loop, in "
        "fetch_list too, is added to the program: call it once, before the loop."
    ),
    loader_files=r"/paddle/(io|fluid)/(dataloader/|reader\.py)",
    receiving_functions=r"_rebuild_",
    no_pinning="use_buffer_reader=False",
    settings=_SETTINGS,
    pinned_share=("FLAGS_fraction_of_cuda_pinned_memory_to_use", 0.5),
)
