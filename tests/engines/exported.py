import subprocess
import sys

import pandas as pd

WITHOUT_US = (
    "import runpy, sys; sys.modules['jupyter_dsagent'] = None; "
    "runpy.run_path('predict.py', run_name='__main__')"
)


def exported_predictions(run, X, folder):
    """Export a run, and predict with it in a process that cannot import this package."""
    run.export(folder)
    X.assign(row=range(len(X))).to_csv(folder / "in.csv", index=False)  # so that no line is blank
    subprocess.run([sys.executable, "-c", WITHOUT_US, "in.csv", "out.csv"], cwd=folder, check=True)
    return pd.read_csv(folder / "out.csv")
