Evaluation = evaluate = None
