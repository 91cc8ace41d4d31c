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
