"""Several heads: each is solved alone, and only the rows on which they clash are solved together."""
