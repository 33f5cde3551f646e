"""Everything that a user sees: terminal, page, plots, flame graphs and exports. It draws, and concludes nothing."""
