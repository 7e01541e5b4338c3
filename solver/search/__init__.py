"""The best feasible outputs: kernels, then CP-SAT; the k best; why there may be none."""
