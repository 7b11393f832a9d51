"""`--task node`: a class, several labels or numbers for each node."""
