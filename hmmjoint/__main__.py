"""python -m hmmjoint detect FILE --antennas 2 --pilot-period 4 --out result.npz"""

from hmmjoint._cli.command import main

if __name__ == "__main__":
    raise SystemExit(main())
