import os
import platform
import subprocess
import sys

import pytest

COUNT = """
import mmap
import resource

from tvrepair.allocator import reused_memory

def new_pages():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(50):
        b"x" * (256 * mmap.PAGESIZE)
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

print(new_pages())
with reused_memory():
    print(new_pages())
print(new_pages())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the setting is glibc's")
def test_a_workers_task_reuses_memory_and_the_setting_comes_back():
    environment = os.environ | {"MALLOC_TRIM_THRESHOLD_": "65536"}
    printed = subprocess.check_output([sys.executable, "-c", COUNT], env=environment)
    before, inside, after = map(int, printed.split())
    assert inside < before / 10 and after > before / 2
