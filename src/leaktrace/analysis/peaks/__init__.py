"""Why memory went so high: when, at which sites, for which uses, and what would lower it."""
