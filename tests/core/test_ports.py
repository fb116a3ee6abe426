import json
import socket
import subprocess
import sys

from blocksight.core.ports import LOOPBACK, free_ports


def test_a_port_is_given_once_though_nothing_listens_on_it():
    program = "from blocksight.core.ports import free_ports; print(free_ports(250))"
    ours = free_ports(150) + free_ports(100)
    theirs = json.loads(subprocess.check_output([sys.executable, "-c", program]))
    assert len({*ours, *theirs}) == 500


def test_ports_lie_below_those_that_the_system_hands_out():
    with socket.create_server((LOOPBACK, 0)) as listener:
        assert max(free_ports(20)) < 32_768 <= listener.getsockname()[1]


def test_a_port_in_use_is_passed_over():
    (last,) = free_ports(1)
    if (last + 1) % 100 == 0:  # The next would be in another block.
        (last,) = free_ports(1)
    with socket.create_server((LOOPBACK, last + 1)):
        assert last + 1 not in free_ports(5)
