"""Events as a matrix of numbers."""
