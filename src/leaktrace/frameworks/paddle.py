"""PaddlePaddle. What is `base` was `fluid` until version 2.6."""

from leaktrace.frameworks.record import Framework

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
    unfragment_pool="Set FLAGS_free_idle_chunk=1, so that the pool gives each chunk back when it empties.",
    raise_pool_limit="Raise FLAGS_gpu_memory_limit_mb or FLAGS_fraction_of_gpu_memory_to_use, or use a smaller batch.",
    bound_onednn="set_mkldnn_cache_capacity",
)
