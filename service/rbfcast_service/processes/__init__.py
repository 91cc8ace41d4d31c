"""Child processes, where all numerical work runs: they can be stopped, and they never hold the service's GIL."""

COMPILING_SIGN = "_RBFCAST_COMPILING_SIGN"  # the variable that names a file to create while the kernels compile
