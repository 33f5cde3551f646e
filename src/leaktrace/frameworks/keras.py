"""Keras, and TensorFlow beneath it."""

from leaktrace.frameworks.record import Framework

KERAS = Framework(
    packages=("keras", "tf_keras"),
    operator_files=(
        r"/(tf_)?keras/(src/)?(layers/|ops/|activations|initializers/|random/|tree/|backend\.py|engine/base_layer\.py"
        r"|backend/(?!\w+/trainer\.py)|models/(sequential|functional)\.py)"
    ),
    parameter_code=r"/keras/\S+/layer\.py add_weight$",
    forward_code=r"/keras/\S+/layer\.py __call__$",
    optimizer_code=r"/keras/(src/)?optimizers/",
)
TENSORFLOW = Framework(
    packages=("tensorflow",),
    operator_files=r"/tensorflow/python/(ops/|framework/(?!func_graph)|util/|eager/(execute|context)\.py)",
    compiling_code=r"/tensorflow/python/framework/func_graph\.py",
    compiling_advice=(
        "TensorFlow traces and keeps a graph for each new model, function or input shape. Reuse one, or call "
        "keras.backend.clear_session() between models."
    ),
)
