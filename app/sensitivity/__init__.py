"""How much the decisions on some rows depend on a param."""
