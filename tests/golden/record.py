"""Record the golden values of a part: python tests/golden/record.py ID"""

import argparse
import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parents[1])
    from golden.cases import CASES
    from golden.values import record

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("id", choices=CASES, help="as robotrial.parts.part_ids() gives it")
    part_id = parser.parse_args().id
    try:
        print(f"Recorded {len(record(part_id, CASES[part_id]))} cases of {part_id}.")
    except FileExistsError as error:
        parser.error(str(error))
