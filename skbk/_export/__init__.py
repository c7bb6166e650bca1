"""A fitted model as an ONNX graph of standard operators.

NumPy code is run on stand-ins (`tensor`) that write down what is done with them (`graph`). That
code reads the columns, evaluates the factors that depend on the row, and walks the compiler's plan.
"""
