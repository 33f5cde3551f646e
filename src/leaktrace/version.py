"""The release. A constant, since asking importlib.metadata would delay every job's start."""

VERSION = "0.2.0"
