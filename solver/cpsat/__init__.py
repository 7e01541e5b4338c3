"""The route that solves any constraints. Import it late, as OR-Tools is slow to load."""
