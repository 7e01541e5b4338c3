"""The optimal decoder beside the deployed rule and the usual shortcuts, on labelled scores."""
