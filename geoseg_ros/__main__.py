"""`python -m geoseg_ros` is the `geoseg` command."""

from geoseg_ros.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
