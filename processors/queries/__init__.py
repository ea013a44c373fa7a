"""Continuous queries: parse, bind, plan, and run as operators over stamped rows."""
