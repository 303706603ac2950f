"""``python -m fpdframe``, for where the command is not on the path."""

from fpdframe.cli.main import main

if __name__ == "__main__":
    main()
