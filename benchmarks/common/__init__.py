"""What several experiments share: data, models, and the saving of runs."""
