"""Runs a notebook in a real kernel, in the working folder, and prints each code cell's outputs as JSON."""

import json
import sys

import nbclient
import nbformat

path, kernel = sys.argv[1:]
notebook = nbformat.read(path, as_version=4)
nbclient.NotebookClient(notebook, kernel_name=kernel, timeout=150, startup_timeout=120).execute()
print(json.dumps([cell.outputs for cell in notebook.cells if cell.cell_type == "code"]))
