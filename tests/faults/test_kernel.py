"""A real kernel outlives careless plans and interrupts, and its workers do not outlive it."""

import itertools
import time

import psutil
import pytest

from tests.notebook.kernel import FIRST, PREDICT, SETUP, started_kernel

pytestmark = pytest.mark.slow

SLEEPER = "[sys.executable, '-c', 'import time; time.sleep(300)']"


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernel")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPYTHONDIR", str(folder))
        with started_kernel(folder, every_core=True) as kernel:
            kernel.folder = folder
            kernel.run(f"{SETUP}\noriginal = df.copy()")
            kernel.run(f"{FIRST} --timeout 10 --memory 0.8")
            kernel.run("%dsagent ensemble")
            kernel.expected = kernel.run(PREDICT).text
            yield kernel


def assert_all_is_well(kernel):
    kernel.run("del model\n%dsagent ensemble")
    assert kernel.run(PREDICT).text == kernel.expected
    assert kernel.value("df.equals(original)")


def children(kernel):
    return psutil.Process(kernel.manager.provisioner.pid).children(recursive=True)


def plan(line):
    imports = "import ctypes, os, subprocess, sys, time"
    return f"%%dsagent plan features/careless\n{imports}\ndef step(X):\n    {line}\n    return X"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("while True: time.sleep(0.01)", "time limit of 10 s at line 4 of features/careless"),
        ("sys.exit()", "SystemExit() at line 4 of features/careless"),
        ("os._exit(1)", "status 1 at line 4 of features/careless"),
        ("ctypes.string_at(0)", "at line 4 of features/careless"),
        ("hoard = b'x' * 10**9; time.sleep(9)", "memory limit of 0.8 GiB at line 4"),
        ("X = X['absent']", "features/careless, line 4: X = X['absent']"),
        ("X = (X", "features/careless, line 4: X = (X"),
        ("X = X.head(3)", "rows into 3"),
        ("X = X.shape", "instead of a DataFrame"),
    ],
)
def test_a_fatal_plan_fails_alone_and_says_where(kernel, line, cause):
    assert cause in kernel.mistake(plan(line))
    assert_all_is_well(kernel)


@pytest.mark.parametrize(
    ("output", "cause"), [("np.full((len(X), 2), np.nan)", "NaN"), ("np.ones((3, 7))", "shape")]
)
def test_a_model_that_predicts_nonsense_fails_alone(kernel, output, cause):
    source = (
        "%%dsagent plan model/nonsense\nfrom sklearn.dummy import DummyClassifier\n"
        f"class Odd(DummyClassifier):\n    def predict_proba(self, X): return {output}\n"
        "step = Odd()"
    )
    assert cause in kernel.mistake(source)
    assert_all_is_well(kernel)


@pytest.mark.parametrize(
    "line",
    [
        "print('flood' * 1_000_000)",
        "X['age'] = 0; X.iloc[:, 1] = 0; df.drop(columns='age', inplace=True, errors='ignore')",
        f"subprocess.Popen({SLEEPER})",
    ],
)
def test_an_untidy_plan_leaves_no_trace(kernel, line):
    assert len(kernel.run(plan(line)).text) < 10_000
    assert_all_is_well(kernel)
    assert not [child for child in children(kernel) if "time.sleep" in command(child)]


def command(process):
    try:
        return " ".join(process.cmdline())
    except psutil.Error:
        return ""


@pytest.mark.parametrize("seed", range(4))
def test_an_interrupt_at_any_moment_leaves_no_worker(kernel, seed):
    redraws, moment = itertools.count(), 4 * seed

    def interrupt_at_the_moment(message):
        if "dsagent-progress" in str(message["content"]) and next(redraws) == moment:
            kernel.manager.interrupt_kernel()

    first = f"%%dsagent df --target bought --budget 600 --seed {seed} --name other"
    reply = kernel.send(first, interrupt_at_the_moment)
    # benchmarks/notebook_timings.py measures how soon.
    assert "Stopped" in reply.text or "Interrupted" in reply.text
    assert not list(filter(None, map(command, children(kernel))))
    if not reply.failed:
        kernel.run("%dsagent ensemble --name other --as other\nother.predict(df)")
    assert_all_is_well(kernel)


def test_an_interrupt_while_the_libraries_load_breaks_none_of_them(tmp_path):
    # Half way through one of scikit-learn's own imports, every time.
    trap = """import os, signal, sys, time
class Trap:
    def find_spec(self, name, *rest):
        if name == "sklearn.utils.validation" and self in sys.meta_path:
            sys.meta_path.remove(self)
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(0.5)
sys.meta_path.insert(0, Trap())"""
    with started_kernel(tmp_path) as fresh:
        fresh.run(f"{SETUP}\n{trap}")
        assert "Interrupted" in fresh.mistake(FIRST)
        assert not [child for child in children(fresh) if command(child)]
        assert "Expect roc_auc" in fresh.run(FIRST).text
        assert fresh.value(
            "all(hasattr(sys.modules['sklearn.utils'], n) for n in ['_tags', 'fixes'])"
        )


def wait_until(is_so, seconds=120):
    deadline = time.monotonic() + seconds
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_workers_die_with_a_killed_kernel_and_the_run_comes_back(kernel):
    kernel.client.execute(plan("open('busy', 'w'); sum(range(10**15))"))
    wait_until((kernel.folder / "busy").exists)
    victims = children(kernel)
    psutil.Process(kernel.manager.provisioner.pid).kill()
    assert victims
    wait_until(lambda: not any(map(command, victims)), seconds=30)
    kernel.restart()
    kernel.run(f"{SETUP}\noriginal = df.copy()\nmodel = None")
    kernel.run(f"{FIRST} --timeout 10 --memory 0.8")
    assert_all_is_well(kernel)
