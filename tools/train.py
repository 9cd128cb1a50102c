"""The same as `mmvid train`, for launchers that want a script."""

import sys

from mmvid_plugin.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
