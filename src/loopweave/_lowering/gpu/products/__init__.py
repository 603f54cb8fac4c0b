"""The schedules of a contraction on a GPU."""
