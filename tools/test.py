"""The same as `mmvid test`, for launchers that want a script."""

import sys

from mmvid_plugin.cli import main

if __name__ == "__main__":
    sys.exit(main(["test", *sys.argv[1:]]))
