import os

from trtcompat.testing import nox_matrix

# Without the shim, 11.4 fails until `trtcompat port .` has run. Try SHIM=8 nox.
nox_matrix(versions=["8.6", "11.4"], providers=["pycuda"], shim=os.environ.get("SHIM"))
