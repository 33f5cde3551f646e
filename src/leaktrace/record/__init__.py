"""Records a job: the launcher, the collector and what they read from the kernel."""
