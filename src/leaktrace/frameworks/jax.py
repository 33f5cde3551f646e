"""JAX."""

from leaktrace.frameworks.record import Framework

JAX = Framework(
    packages=("jax", "jaxlib"),
    operator_files=r"/jax/_src/(numpy/|lax/|nn/|(array|core|dispatch|random|tree_util|util|linear_util)\.py)|/jaxlib/mlir/",
    compiling_code=r"/jax/_src/(interpreters/(mlir|partial_eval)|compiler)\.py",
    compiling_advice=(
        "JAX compiles again, and keeps the result, for each new shape, static argument or function. Pad inputs to a "
        "few shapes, and call jit once."
    ),
)
