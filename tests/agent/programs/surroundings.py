"""Prints what a job can see of how its interpreter started."""

import sys

modules = sorted(sys.modules)

import json  # noqa: E402

customized = getattr(sys.modules.get("sitecustomize"), "__file__", None)
print(json.dumps({"path": sys.path, "modules": modules, "sitecustomize": customized}))
