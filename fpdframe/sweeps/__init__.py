"""Many runs of a job: the executors, and the journal that lets a sweep resume."""
