import importlib
import subprocess
import sys

import rbfcast


def test_loading_and_forecasting_import_no_library_that_they_do_not_use(tmp_path):
    rbfcast.fit([1, 5, 2, 8] * 10).save(tmp_path / "model.joblib")
    code = (
        "import gc, sys, rbfcast\n"
        "rbfcast.load(sys.argv[1]).predict(4, [80])\n"
        "assert gc.isenabled() and not gc.get_freeze_count()\n"
        "print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", code, tmp_path / "model.joblib"], text=True).split())
    assert "rbfcast.forecasting.model" in loaded
    assert not loaded & {"pandas", "pyarrow", "joblib", "chardet", "scipy.optimize", "scipy.spatial", "scipy.ndimage"}
    assert not loaded & {"rbfcast.selection.auto", "rbfcast.forecasting.panels.panel"}


def test_a_small_file_is_fitted_alike_without_pandas_and_arrow(tmp_path):
    rows = (f"{2000 + month // 12}-{month % 12 + 1:02}-01,{month % 12 * 1.5 + month % 5}" for month in range(40))
    (path := tmp_path / "months.csv").write_text("\n".join(["month,sales", *rows]))
    code = (
        "import sys, rbfcast\n"
        "print(rbfcast.fit(sys.argv[1]).predict(4).to_csv(), end='')\n"
        "assert not {'pandas', 'pyarrow', 'chardet'} & set(sys.modules)"
    )
    importlib.import_module("pyarrow")
    assert (
        subprocess.check_output([sys.executable, "-c", code, path], text=True) == rbfcast.fit(path).predict(4).to_csv()
    )
