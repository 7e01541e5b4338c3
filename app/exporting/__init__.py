"""A choice as SQL or ONNX: one expression, a printer for each target, and a trial against the decoder."""
