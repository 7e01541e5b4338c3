"""From a file or a dict to a spec, with the files that it includes."""
