"""Tells you why your training job runs out of memory."""
