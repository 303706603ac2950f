"""Linear systems, stationary distributions and components of Markov chains."""
