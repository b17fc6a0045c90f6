import sys

from trtcompat.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
