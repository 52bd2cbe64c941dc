"""Any policy, times goals, gives a row for each episode."""
