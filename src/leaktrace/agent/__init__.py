"""Runs inside the job, on any CPython from 3.7, with the standard library alone.

The job loads this package under the name `_leaktrace_agent` (see boot/sitecustomize.py), so that it
neither needs nor hides an installed leaktrace. Its modules therefore import each other relatively.
"""
