"""The job of `parquet.py` as a peer's user would write it: `parquet_peers.py PEER IN OUT`."""

import socket
import subprocess
import sys
import threading
from pathlib import Path


def scikit_learn(source: str, out: str) -> None:
    import pandas as pd
    from joblib import parallel_backend
    from sklearn.ensemble import IsolationForest

    frame = pd.read_parquet(source)
    ids, rows = frame.pop("id"), frame.to_numpy("float32")
    with parallel_backend("threading", n_jobs=-1):
        scores = IsolationForest(n_jobs=-1, random_state=0).fit(rows).score_samples(rows)
    pd.DataFrame({"id": ids, "score": -scores}).to_parquet(out)


def h2o(source: str, out: str) -> None:
    import h2o
    from h2o.estimators import H2OIsolationForestEstimator

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    # Not `h2o.init`: only a list of nodes keeps H2O from calling for peers on the network.
    Path("nodes").write_text(f"127.0.0.1:{port}\n")
    jar = Path(h2o.__file__).parent / "backend/bin/h2o.jar"
    options = f"-ip 127.0.0.1 -web_ip 127.0.0.1 -port {port} -flatfile nodes -ice_root ice"
    java = ["java", "-Xmx8g", "-Dsys.ai.h2o.telemetry.disabled=true", "-jar", jar]
    server = subprocess.Popen([*java, *options.split()], stdout=subprocess.PIPE, text=True)
    try:
        next(line for line in server.stdout if "Cloud of size 1 formed" in line)
        threading.Thread(target=server.stdout.read, daemon=True).start()
        h2o.connect(ip="127.0.0.1", port=port, telemetry=False)
        frame = h2o.import_file(str(Path(source).absolute()))
        forest = H2OIsolationForestEstimator(ntrees=100, sample_size=256, max_depth=8, seed=1)
        forest.train(x=[name for name in frame.columns if name != "id"], training_frame=frame)
        scores = frame["id"].cbind(forest.predict(frame))
        h2o.export_file(scores, str(Path(out).absolute()), format="parquet")
    finally:
        h2o.connection().close()
        server.kill()
        server.wait()


if __name__ == "__main__":
    {"scikit-learn": scikit_learn, "H2O": h2o}[sys.argv[1]](*sys.argv[2:])
