"""From the facts of a trace to conclusions. Nothing here prints or draws."""
