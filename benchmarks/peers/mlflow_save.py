"""Save the pipeline as an MLflow model that answers with probabilities."""

import joblib
import mlflow.sklearn

mlflow.sklearn.save_model(
    joblib.load("pipeline.joblib"),
    "model",
    pyfunc_predict_fn="predict_proba",
    serialization_format="cloudpickle",
    pip_requirements=[],
)
