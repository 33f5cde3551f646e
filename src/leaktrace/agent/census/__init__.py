"""Finds the containers that grow, and gathers evidence of what they hold. It keeps no reference between visits."""
