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
