"""One module for each criterion, over one Bellman backup."""
