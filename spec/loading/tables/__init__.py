"""The one reader of tables as people save them: scores, costs, label lists and hierarchies."""
