"""One partition as a deterministic machine: records in; results, parcels and state changes out."""
