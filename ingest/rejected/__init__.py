"""Shows what workers have set aside on an app's `rejected` topic, and sends its events again."""
