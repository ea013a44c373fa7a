"""Norikra's two ports: MessagePack-RPC, and the JSON API."""
