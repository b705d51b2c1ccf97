"""new_functions.py SECONDS: runs chains of functions that it makes and throws away."""

import sys
import time

end, number = time.process_time() + float(sys.argv[1]), 0
while time.process_time() < end:
    number += 1
    name, scope = f"{'g' * 200}{number}", {}
    source = "".join(f"def {name}_{k}(): return {name}_{k + 1}()\n" for k in range(100))
    exec(f"{source}def {name}_100(): return sum(range(200000))", scope)
    scope[f"{name}_0"]()
