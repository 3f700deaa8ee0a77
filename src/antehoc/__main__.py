"""`python -m antehoc`, which is also what torchrun starts."""

from antehoc.cli.main import main

main()
