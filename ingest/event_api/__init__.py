"""PredictionIO's Event API, at the root of the gateway's port."""
