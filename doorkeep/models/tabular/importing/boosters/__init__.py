"""XGBoost, LightGBM and CatBoost. Each module imports its library, and has `load` and `adapted`."""
