"""From scores as they were given to dense blocks, and from those to beliefs."""
