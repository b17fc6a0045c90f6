"""`trtcompat check` and `trtcompat port`: find and rewrite old TensorRT code.

`reading` works out what a module means, each file in `rules` judges one kind of change, and
`analysis` weighs the findings of a file against each other. Nothing here imports or runs the
code that it reads.
"""
