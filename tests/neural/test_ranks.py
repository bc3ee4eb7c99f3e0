import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.neural.ranked_script import train, train_other_kinds, train_worst_group
from tests.toys import write_toy_model

pytestmark = pytest.mark.slow

LAUNCHERS = {
    "torchrun": "torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {}",
    # accelerate starts several processes only when told of GPUs; with none visible, we use the CPU.
    "accelerate": "accelerate.commands.launch --multi_gpu --num_processes 2 "
    "--main_process_ip 127.0.0.1 --main_process_port {}",
}


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_two_processes_train_the_model_that_one_does(launcher, tmp_path):
    rates = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    model = write_toy_model(tmp_path / "start", "bert", vocab_size=100, **rates)
    with socket.create_server(("127.0.0.1", 0)) as free:
        command = LAUNCHERS[launcher].format(free.getsockname()[1]).split()
    script = ["-m", "tests.neural.ranked_script", model, tmp_path]
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    run = subprocess.run(
        [sys.executable, "-m", *command, *script],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"GLOO_SOCKET_IFNAME": loopback, "CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert run.returncode == 0, run.stderr
    _, alone = train(model, random_state=0, verbose=0, device="cpu")
    alone |= train_worst_group(model) | train_other_kinds(model)
    with np.load(tmp_path / "0.npz") as first, np.load(tmp_path / "1.npz") as second:
        for name in (*alone, "unseeded", "steps"):
            assert_array_equal(first[name], second[name])
        for name in alone:
            assert_allclose(first[name], alone[name], atol=1e-4)
        assert first["steps"].tolist() == list(range(7, 13))
    assert run.stdout.count("train_loss") == 1
    assert [path.name for path in tmp_path.glob("export-*")] == ["export-0"]
    assert "different data" in (tmp_path / "1.txt").read_text()
